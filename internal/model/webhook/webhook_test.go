package webhook

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/resource"
)

func TestWhatIsNoWebhook(t *testing.T) {
	for fields, want := range map[string]string{
		"": "give either url", "url: example.com": "begins with https://", "url: 'https://a:hidden@example.com'": "is a credential",
		"url: 'https://hooks.slack.com/services/hidden'": "is a credential", "url: 'http://a', format: teams": "json or slack",
		"url: 'http://a', events: [rollout.halt]": `did you mean "rollout.halted"`, "url: 'http://a', secret: hidden": "must be a mapping",
		"url: 'http://a', secret: {secretRef: shared/a}": "secretRef",
	} {
		_, problems := Parse([]byte("{name: a, " + fields + "}"))
		assert.ErrorContains(t, problems.Err(), want, fields)
		assert.NotContains(t, problems.Error(), "hidden")
	}
}

func TestTextStaysTextInSlack(t *testing.T) {
	body, err := Body(resource.Webhook{Format: slack}, resource.AuditEvent{
		Organization: "o", Cluster: "c", Action: "UpdateCluster", Outcome: "failed", Actor: "a", Message: "<!channel> & *more*",
	})
	require.NoError(t, err)
	assert.JSONEq(t, `{"text": "o/c: UpdateCluster failed, by a\n&lt;!channel&gt; &amp; *more*", "mrkdwn": false}`, string(body))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("{name: a, url: 'https://example.com/a?b', events: ['*']}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if w, problems := Parse(data); len(problems) == 0 {
			require.NotEmpty(t, Types(w))
		}
	})
}
