// Package backup is the format of a cluster's backups, and the rules for them that need no I/O.
package backup

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

const maxURL = 500

// An Address is a location's URL, taken apart. It has a Folder, or else a Bucket.
type Address struct {
	Folder string

	Bucket, Prefix, Region string
	// Endpoint has only a scheme and a host.
	Endpoint url.URL
}

var (
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	plainWord  = regexp.MustCompile(`^[\w.=+@-]*$`)
)

// ParseAddress reads a location's URL. Its errors never quote that, since it might hold a password.
func ParseAddress(text string) (Address, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || len(text) > maxURL || parsed.Opaque != "" || parsed.Fragment != "" ||
		strings.ContainsFunc(parsed.Path, cluster.BreaksLine):
	case parsed.User != nil:
		return Address{}, errors.New("cannot hold credentials; use accessKeyID and secretAccessKey")
	case parsed.Scheme == "s3":
		return parseBucket(parsed)
	case parsed.Scheme == "file" && (parsed.Host != "" || parsed.RawQuery != "" || !path.IsAbs(parsed.Path)):
		return Address{}, errors.New("must name a folder by its whole path, after three slashes, as in file:///var/backups")
	case parsed.Scheme == "file":
		return Address{Folder: path.Clean(parsed.Path)}, nil
	}
	return Address{}, fmt.Errorf("must be s3://BUCKET/PREFIX?endpoint=https://HOST or file:///PATH, in up to %d characters", maxURL)
}

func parseBucket(parsed *url.URL) (Address, error) {
	query, err := url.ParseQuery(parsed.RawQuery)
	a := Address{Bucket: parsed.Host, Prefix: strings.Trim(parsed.Path, "/"), Region: query.Get("region")}
	endpoint := cmp.Or(query.Get("endpoint"), "s3.amazonaws.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	server, serverErr := url.Parse(strings.TrimSuffix(endpoint, "/"))
	query.Del("endpoint")
	query.Del("region")
	switch {
	case err != nil || len(query) > 0:
		return a, errors.New("takes only endpoint and region after the question mark, joined by &")
	case !bucketName.MatchString(a.Bucket):
		return a, errors.New("must have a bucket's name after s3://, of 3 to 63 lower-case letters, digits, dots and dashes")
	case a.Prefix != "" && (!fs.ValidPath(a.Prefix) || a.Prefix == "."):
		return a, errors.New("cannot have . or .. or two slashes in its prefix")
	case !plainWord.MatchString(a.Region):
		return a, errors.New("must have a region such as eu-central-1, or none")
	case serverErr != nil || server.Scheme != "https" && server.Scheme != "http" || server.Hostname() == "" ||
		*server != url.URL{Scheme: server.Scheme, Host: server.Host}:
		return a, errors.New("must have an endpoint such as https://HOST:PORT, with no path and no credentials; a region follows after &")
	}
	a.Endpoint = *server
	return a, nil
}

// ValidateLocation returns every problem of a location that can be seen without trying it.
func ValidateLocation(l resource.BackupLocation) document.Problems {
	problems := cluster.ValidateName("name", l.Name)
	address, err := ParseAddress(l.URL)
	switch {
	case err != nil:
		problems.Add("url", "%v", err)
	case address.Folder != "" && (l.AccessKeyID != "" || l.SecretAccessKey.Name != "" || l.CA != ""):
		problems.Add("url", "is a folder, which takes no accessKeyID, secretAccessKey or ca")
	case address.Folder == "" && l.AccessKeyID == "":
		problems.AddCoded(document.Required, "accessKeyID", "is required")
	}
	if err == nil && address.Folder == "" && l.SecretAccessKey.Name == "" {
		problems.AddCoded(document.Required, "secretAccessKey", "is required, as {secretRef: NAME}; store it with slipway secret set")
	}
	if len(l.AccessKeyID) > 256 || strings.ContainsFunc(l.AccessKeyID, func(r rune) bool { return r <= ' ' || r > '~' }) {
		problems.Add("accessKeyID", "must be up to 256 characters, with no spaces")
	}
	if l.CA != "" && (!x509.NewCertPool().AppendCertsFromPEM([]byte(l.CA)) || strings.Contains(l.CA, "PRIVATE KEY")) {
		problems.Add("ca", "must be the text of PEM certificates, and neither a path nor a key")
	}
	if name := l.SecretAccessKey.Name; name != "" {
		problems.Merge(cluster.ValidateName("secretAccessKey", strings.TrimPrefix(name, cluster.SharedPrefix)))
	}
	if l.Key.Name != "" {
		problems.Merge(cluster.ValidateName("key", l.Key.Name))
	}
	return problems
}

// NeedsOperator returns why only an operator may set a location, or nothing.
func NeedsOperator(l resource.BackupLocation) string {
	if address, _ := ParseAddress(l.URL); address.Folder != "" {
		return "a folder"
	} else if strings.HasPrefix(l.SecretAccessKey.Name, cluster.SharedPrefix) {
		return "a shared secret"
	}
	return ""
}
