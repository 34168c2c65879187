package backups

import (
	"errors"
	"strings"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Keys are age identities. The first encrypts, and any may decrypt.
type Keys []*age.X25519Identity

// NewKey returns a new one, as text.
func NewKey() (string, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return "", err
	}
	return Keys{identity}.String(), nil
}

// ParseKeys reads a file such as age-keygen writes. Its error quotes nothing of that.
func ParseKeys(text string) (Keys, error) {
	identities, err := age.ParseIdentities(transform.NewReader(strings.NewReader(text), unicode.BOMOverride(transform.Nop)))
	var keys Keys
	for _, identity := range identities {
		if key, usual := identity.(*age.X25519Identity); usual {
			keys = append(keys, key)
		}
	}
	if err != nil || len(keys) < len(identities) {
		return nil, errors.New("it must have only comments, and lines that begin with AGE-SECRET-KEY-1")
	}
	return keys, nil
}

// String returns the keys as a file that age takes.
func (k Keys) String() string {
	var file strings.Builder
	for _, key := range k {
		file.WriteString("# public key: " + key.Recipient().String() + "\n" + key.String() + "\n")
	}
	return file.String()
}

func (k Keys) identities() []age.Identity {
	identities := make([]age.Identity, len(k))
	for i, key := range k {
		identities[i] = key
	}
	return identities
}
