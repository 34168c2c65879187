package cluster

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/internal/model/document"
)

// Limits of a cluster file. A cluster's and a pool's name, joined, must fit a 63-character label.
const (
	MaxName        = 40
	maxPoolName    = 20
	maxDisplayName = 100
	maxPatches     = 100
	maxDescription = 1000
	maxLabels      = 64
	maxPools       = 50
	maxPoolSize    = 5000
	maxArgs        = 100
	maxAddons      = 200
)

// A validator collects problems.
type validator struct{ document.Problems }

// Validate returns every problem of a cluster file that can be seen without its template.
func Validate(s Spec) document.Problems {
	var v validator
	v.name("name", s.Name, MaxName)
	for field, name := range sorted(map[string]string{
		"organization": s.Organization, "template": s.Template, "cloudAccount": s.CloudAccount, "channel": s.Channel,
		"managementCluster": s.ManagementCluster,
	}) {
		if name != "" {
			v.name(field, name, MaxName)
		}
	}
	if utf8.RuneCountInString(s.DisplayName) > maxDisplayName || strings.ContainsFunc(s.DisplayName, BreaksLine) {
		v.Add("displayName", "must be one line of at most %d characters", maxDisplayName)
	}
	if utf8.RuneCountInString(s.Description) > maxDescription || strings.ContainsRune(s.Description, 0) {
		v.Add("description", "must be text of at most %d characters, with no NUL", maxDescription)
	}
	if s.Version != "" && !versionPattern.MatchString(s.Version) {
		v.Add("version", "%q is not a version; write v1.34.3, or 1.34 for its newest patch", s.Version)
	}
	v.labels("labels", s.Labels)
	v.controlPlane(s.ControlPlane)
	v.pools(s.Pools)
	v.network(s.Network)
	v.args("kubeletArgs", s.KubeletArgs)
	v.hosts(s.Hosts)
	v.addons(s.Addons)
	v.patches(s.Patches)
	v.oidc(s.OIDC)
	v.backup(s)
	v.maintenance(s.Maintenance)
	if after := s.Repair.AfterSeconds; after != 0 {
		v.between("repair.afterSeconds", after, 1, 86400)
	}
	v.between("repair.maxUnhealthyPercent", s.Repair.MaxUnhealthyPercent, 0, 100)
	v.oneOf("connection", s.Connection, ConnectDirect, ConnectGateway)
	v.oneOf("updateStrategy", s.UpdateStrategy, UpdateInPlace, UpdateReplace)
	if timeout := s.DrainTimeoutSeconds; timeout != 0 {
		v.between("drainTimeoutSeconds", timeout, 1, 86400)
	}
	v.oneOf("install", s.Install, "auto", InstallManual)
	v.oneOf("onFailure", s.OnFailure, "keep", OnFailureDelete)
	if s.DeletionProtection && s.OnFailure == OnFailureDelete {
		v.Add("onFailure", "cannot be delete while deletionProtection is on")
	}
	v.Problems = append(v.Problems, ValidateSecrets(s)...)
	return v.Problems
}

// ValidateSecrets checks that a value of the file's types names only an organization's own secrets.
func ValidateSecrets[T any](value T) document.Problems {
	var v validator
	for _, name := range SecretNames(value) {
		v.name("secretRef", name, MaxName)
	}
	if bytes.Contains(encode(value), []byte(placeholderStart)) {
		v.Add("secretRef", "text cannot contain %q; write {secretRef: NAME} as the whole value", placeholderStart)
	}
	return v.Problems
}

// ValidateLabels checks the labels of anything that Slipway keeps.
func ValidateLabels(field string, labels map[string]string) document.Problems {
	var v validator
	v.labels(field, labels)
	return v.Problems
}

// ValidateName checks the name of a cluster, an organization or anything else that Slipway keeps.
func ValidateName(field, name string) document.Problems {
	var v validator
	v.name(field, name, MaxName)
	return v.Problems
}

func (v *validator) name(field, name string, limit int) {
	switch {
	case name == "":
		v.AddCoded(document.Required, field, "is required")
	case len(name) > limit:
		v.Add(field, "has %d characters; the most is %d", utf8.RuneCountInString(name), limit)
	case len(validation.IsDNS1123Label(name)) > 0:
		v.Add(field, "%q must have only lower-case letters, digits and dashes, with no dash at either end", name)
	}
}

func (v *validator) between(field string, value, least, most int) {
	if value < least || value > most {
		v.Add(field, "is %d; it must be from %d to %d", value, least, most)
	}
}

func (v *validator) oneOf(field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		v.Add(field, "is %q; it must be one of %s", value, strings.Join(allowed, ", "))
	}
}

func (v *validator) labels(field string, labels map[string]string) {
	if len(labels) > maxLabels {
		v.Add(field, "has %d labels; the most is %d", len(labels), maxLabels)
	}
	for key, value := range sorted(labels) {
		v.label(field+"."+key, key, value)
	}
}

func (v *validator) label(field, key, value string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		v.Add(field, "the key %q must be up to 63 letters, digits, dashes, dots and underscores, after an optional domain and slash", key)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		v.Add(field, "the value %q must be up to 63 letters, digits, dashes, dots and underscores", value)
	}
}

var flagName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,99}$`)

// args checks flags. The kubelet's pass through a file that is split at spaces, and on clouds all
// of them pass through cloud-init's templates, so what would be more than text there is refused.
func (v *validator) args(field string, args map[string]string) {
	if len(args) > maxArgs {
		v.Add(field, "has %d flags; the most is %d", len(args), maxArgs)
	}
	for name, value := range sorted(args) {
		switch {
		case !flagName.MatchString(name):
			v.Add(field+"."+name, "is not a flag's name; write it in lower case, without the leading dashes")
		case len(value) > 1024 || !plainText(value):
			v.Add(field+"."+name, "must be one line of up to 1024 characters, without {{, {%% or {#")
		case strings.HasSuffix(field, "ubeletArgs") && strings.ContainsAny(value, " \"'\\$`"):
			v.Add(field+"."+name, "cannot contain spaces, quotes, backslashes or $")
		}
	}
}

// BreaksLine reports whether a character has no place in one line of text.
func BreaksLine(r rune) bool { return unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp) }

func plainText(text string) bool {
	return !strings.ContainsFunc(text, unicode.IsControl) && !strings.Contains(text, "{{") && !strings.Contains(text, "{%") &&
		!strings.Contains(text, "{#")
}

// url never quotes the address, which might hold a password.
func (v *validator) url(field, address string, schemes ...string) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || !slices.Contains(schemes, parsed.Scheme) || !isHost(strings.ToLower(parsed.Hostname())) ||
		strings.ContainsAny(address, " \"'\\"):
		v.Add(field, "must be an address that begins with %s://", strings.Join(schemes, ":// or "))
	case parsed.User != nil || parsed.RawQuery != "":
		v.Add(field, "cannot hold credentials or a query, because the file is kept in git; use username and password")
	}
}

func (v *validator) credentials(field, username string, password SecretRef) {
	if (username == "") != (password.Name == "") {
		v.Add(field, "needs both username and password: {secretRef: NAME}, or neither")
	}
}

func (v *validator) certificate(field, text string) {
	block, _ := pem.Decode([]byte(text))
	if text != "" && (block == nil || block.Type != "CERTIFICATE" || strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "{")) {
		v.Add(field, "must be PEM certificates, and no key")
	}
}

func unique[T any](v *validator, field string, items []T, name func(T) string) {
	seen := map[string]bool{"": false}
	for i, item := range items {
		if seen[name(item)] {
			v.Add(index(field, i)+".name", "%q is used twice", name(item))
		}
		seen[name(item)] = name(item) != ""
	}
}

func index(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

// sorted yields a map's entries in the order of their keys, so that problems come in one order.
func sorted[V any](m map[string]V) func(func(string, V) bool) {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
