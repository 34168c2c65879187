// Package redact takes secrets out of text that came from other programs.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mask stands where a secret was.
const mask = "[redacted]"

// shapes are the secrets that can be recognized by their format. The first group of each is kept.
var shapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`()LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`),                     // PEM in base64, as in a kubeconfig
	regexp.MustCompile(`(?m)(^|[^a-z0-9.-])[a-z0-9]{6}\.[a-z0-9]{16}\b`),      // bootstrap token
	regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+`),                 // JSON web token
	regexp.MustCompile(`()\bslw_[A-Za-z0-9_]{20,}`),                           // Slipway's API token
	regexp.MustCompile(`()\bwhsec_[A-Za-z0-9+/=]{20,}`),                       // a webhook's signing secret
	regexp.MustCompile(`()AGE-SECRET-KEY-[A-Z0-9-]{20,}`),                     // the key of backups
	regexp.MustCompile(`(?i)(certificate[- ]key:?\s+)[0-9a-f]{64}`),           // kubeadm's key for uploaded certificates
	regexp.MustCompile(`(?i)(authorization["':= ]+(?:bearer|basic) )[^\s"]+`), // HTTP header
}

var urlPassword = regexp.MustCompile(`(://[^/\s:@]*:)[^/\s@]+@`)

// minLine is the length from which one line of a secret is masked by itself, since messages quote the line at fault.
const minLine = 12

// Text masks the known secrets, plain, quoted, escaped for a URL or in base64, and whatever else looks
// like one. It also replaces NUL, which PostgreSQL does not take.
func Text(text string, known ...string) string {
	var forms []string
	for _, secret := range known {
		if secret = strings.TrimSpace(secret); secret == "" {
			continue
		}
		inGo := strconv.Quote(secret)
		inJSON, _ := json.Marshal(secret)
		forms = append(forms, secret, inGo[1:len(inGo)-1], string(inJSON[1:len(inJSON)-1]),
			url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minLine {
				forms = append(forms, line)
			}
		}
	}
	// One secret may be part of another, as an old password often is of the new.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, mask)
	}
	text = strings.ReplaceAll(text, "\x00", "?")
	for _, shape := range shapes {
		text = shape.ReplaceAllString(text, "${1}"+mask)
	}
	return urlPassword.ReplaceAllString(text, "${1}"+mask+"@")
}
