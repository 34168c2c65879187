package management_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/applier"
)

var fixture = stacktest.With("management", (*stack.Stack).StartKubernetes)

func TestMain(m *testing.M) { fixture.Main(m) }

// newCluster returns a client, and a cluster that has a namespace and nothing else.
func newCluster(t *testing.T) (*management.Client, ownership.Ref) {
	t.Helper()
	m, err := management.Connect(stacktest.AdminKubeconfig(t, fixture.Stack(t)).REST(), management.Settings{Namespace: "default"})
	require.NoError(t, err)
	ref := ownership.Ref{Name: "a", ID: ownership.NewID()}
	require.NoError(t, m.Namespaces.Ensure(t.Context(), ref, "team"))
	return m, ref
}

func TestOnlyTheClustersOwnNamespaceIsUsedOrDeleted(t *testing.T) {
	m, ref := newCluster(t)
	assert.NoError(t, m.Namespaces.Ensure(t.Context(), ref, "team"), "a second attempt finds the first one's")
	u := stacktest.NewUser(t, fixture.Stack(t))
	u.Run(`kubectl label namespace "$1" slipway.dev/cluster-id-`, ref.Namespace())
	assert.Equal(t, failure.NotOurs, failure.ReasonOf(m.Namespaces.Ensure(t.Context(), ref, "team")))
	status, err := m.Namespaces.Delete(t.Context(), ref)
	require.NoError(t, err)
	assert.True(t, status.Done)
	assert.Equal(t, "Active", u.Run(`kubectl get namespace "$1" -o jsonpath={.status.phase}`, ref.Namespace()))
}

func TestARoleHasOneToken(t *testing.T) {
	m, ref := newCluster(t)
	issue := func(operation string, keep bool) string {
		request := management.TokenRequest{
			Role: "workers", Operation: operation, Requested: time.Now(), Expires: time.Now().Add(time.Hour), Keep: keep,
		}
		_, err := m.Enrolment.IssueToken(t.Context(), ref, request)
		require.NoError(t, err)
		tokens, err := m.Enrolment.Tokens(t.Context(), ref)
		require.NoError(t, err)
		return tokens["workers"].Value
	}
	leftovers := func() []string {
		found, err := m.Namespaces.Leftovers(t.Context(), ref)
		require.NoError(t, err)
		return found
	}
	first := issue("one", false)
	assert.Equal(t, first, issue("one", false), "a second attempt")
	assert.Equal(t, first, issue("two", true))
	assert.NotEqual(t, first, issue("three", false))
	assert.Len(t, leftovers(), 2, "the namespace and one token")
	require.NoError(t, m.Enrolment.RevokeTokens(t.Context(), ref))
	assert.Equal(t, []string{"the namespace " + ref.Namespace()}, leftovers())
}

func TestSecretsStayInTheirOrganization(t *testing.T) {
	m, _ := newCluster(t)
	require.NoError(t, m.AsHome().Secrets.Set(t.Context(), "team", "word", []byte("ours")))
	value, err := m.AsHome().Secrets.Value(t.Context(), "team", "word")
	require.NoError(t, err)
	assert.Equal(t, "ours", value)
	for organization, name := range map[string]string{"rivals": "word", "team": "shared/word"} {
		_, err = m.AsHome().Secrets.Value(t.Context(), organization, name)
		assert.Equal(t, failure.NotFound, failure.ReasonOf(err))
	}
}

func TestEveryValueThatAClusterHasHadIsRedacted(t *testing.T) {
	m, ref := newCluster(t)
	for _, value := range []string{"the-old-value", "the-new-value"} {
		require.NoError(t, m.ClusterSecrets.Remember(t.Context(), ref, applier.Secrets{"word": value}))
	}
	known, err := m.ClusterSecrets.Known(t.Context(), ref)
	require.NoError(t, err)
	assert.Equal(t, "[redacted] and [redacted]", known.Redact("the-old-value and the-new-value"))
}

func TestPruneDeletesOnlyWhatARevisionDrops(t *testing.T) {
	m, ref := newCluster(t)
	revision := func(number int, names ...string) management.ManifestSet {
		set := management.ManifestSet{Ref: ref, Revision: ownership.Revision{Number: number, Stamp: int64(number)}}
		for _, name := range names {
			objects, err := manifest.Parse(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}}",
				ref.Namespace(), name))
			require.NoError(t, err)
			set.Objects = append(set.Objects, objects...)
		}
		require.NoError(t, m.Manifests.Apply(t.Context(), set))
		return set
	}
	first, second := revision(1, "kept", "dropped"), revision(2, "kept", "added")
	// Controllers copy the owner label to what they make.
	u := stacktest.NewUser(t, fixture.Stack(t))
	u.Run(`kubectl -n "$1" create secret generic copied && kubectl -n "$1" label secret copied slipway.dev/cluster-id="$2"`,
		ref.Namespace(), ref.ID)
	for _, set := range []management.ManifestSet{second, first} {
		require.NoError(t, m.Manifests.Prune(t.Context(), set, set.Kinds()))
		assert.Equal(t, "added copied kept", u.Run(`kubectl -n "$1" get secrets -o jsonpath={..metadata.name}`, ref.Namespace()))
	}
}
