package kubeconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzParseScopedToken(f *testing.F) {
	for _, seed := range []string{ScopedToken("team", "a", "slw_x:y"), "slw_x", "cluster:", "team/a:token"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cluster, token, scoped := ParseScopedToken(text)
		assert.Equal(t, strings.HasPrefix(text, scopePrefix) && strings.Count(text, ":") > 1, scoped)
		if organization, name, named := strings.Cut(cluster, "/"); scoped && named {
			assert.Equal(t, text, ScopedToken(organization, name, token))
		}
	})
}
