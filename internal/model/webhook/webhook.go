// Package webhook checks webhooks' settings, and writes the bodies that they are sent.
package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

const (
	// maxName leaves room for the prefix of the secret that Slipway makes.
	maxName = 32
	maxURL  = 2000
	slack   = "slack"
	all     = "*"
)

// Parse reads a webhook's file.
func Parse(data []byte) (resource.Webhook, document.Problems) {
	w, problems := document.Decode[resource.Webhook](data)
	problems.Merge(Validate(w))
	return w, problems
}

// Validate is the second half of Parse.
func Validate(w resource.Webhook) document.Problems {
	p := append(cluster.ValidateName("name", w.Name), cluster.ValidateSecrets(w)...)
	if len(w.Name) > maxName && len(p) == 0 {
		p.Add("name", "has %d characters; the most is %d", len(w.Name), maxName)
	}
	if (w.URL == "") == (w.SecretURL.Name == "") {
		p.AddCoded(document.Required, "url", "give either url, or secretURL: {secretRef: NAME}")
	} else if w.URL != "" {
		address, err := ParseURL(w.URL)
		if err != nil {
			p.Add("url", "%v", err)
		} else if address.User != nil || address.Hostname() == "hooks.slack.com" {
			p.Add("url", "is a credential; store it with slipway secret set NAME, and give secretURL: {secretRef: NAME}")
		}
	}
	if !slices.Contains([]string{"", "json", slack}, w.Format) {
		p.Add("format", "is %.30q; it must be json or slack", w.Format)
	}
	for i, event := range w.Events {
		if event != all {
			p.Merge(ValidateType(fmt.Sprintf("events[%d]", i), event))
		}
	}
	return p
}

// ValidateType checks that the audit log has a type of event.
func ValidateType(field string, t resource.EventType) (p document.Problems) {
	if !slices.Contains(resource.EventTypes, t) {
		known := strings.Fields(strings.Trim(fmt.Sprint(resource.EventTypes), "[]"))
		p.Add(field, "%.60q is not a type of event%s", t, document.Suggest(string(t), known))
	}
	return p
}

// ParseURL never quotes the address.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || len(text) > maxURL {
		return nil, fmt.Errorf("must be an address of up to %d characters that begins with https:// or http://", maxURL)
	}
	return address, nil
}

// Types returns the types of events that a webhook is sent.
func Types(w resource.Webhook) []resource.EventType {
	switch {
	case slices.Contains(w.Events, all):
		return resource.EventTypes
	case len(w.Events) > 0:
		return w.Events
	}
	return []resource.EventType{
		resource.OperationEnded, resource.HealthChanged, resource.BackupIsOverdue,
		resource.ApprovalWanted, resource.RolloutHalted, resource.RolloutEnded,
	}
}

// A Payload is the body of the format json, as Standard Webhooks recommends it.
type Payload struct {
	Type      resource.EventType  `json:"type"`
	Timestamp time.Time           `json:"timestamp"`
	Data      resource.AuditEvent `json:"data"`
}

// slackEscapes are the three that Slack asks for. With them, and without mrkdwn, no text can mention or link.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Body returns what a webhook is sent for an event.
func Body(w resource.Webhook, e resource.AuditEvent) ([]byte, error) {
	if w.Format != slack {
		return json.Marshal(Payload{e.Type, e.Time, e})
	}
	subject := strings.TrimSuffix(e.Organization+"/"+cmp.Or(e.Cluster, e.Rollout), "/")
	text := fmt.Sprintf("%s: %s %s, by %s\n%s", subject, e.Action, e.Outcome, e.Actor, e.Message)
	return json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
	}{Text: slackEscapes.Replace(strings.TrimSpace(text))})
}
