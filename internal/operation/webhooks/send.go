// Package webhooks sends audit events to the addresses that organizations have named.
package webhooks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/webhook"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/platform/version"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// timeout is how long a receiver has to answer.
	timeout      = 15 * time.Second
	maxRedirects = 3
	keyPrefix    = "whsec_"
)

// A Sender has the webhooks of one installation.
type Sender struct {
	DB      *postgres.DB
	Secrets management.Secrets
	Guard   dialguard.Guard
}

// NewKey returns a signing secret.
func NewKey() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return keyPrefix + base64.StdEncoding.EncodeToString(key)
}

// Check refuses a webhook whose secrets are missing or unfit, or whose address may not be dialled.
func (s Sender) Check(ctx context.Context, organization string, w resource.Webhook) error {
	address, err := s.address(ctx, organization, w)
	if err == nil && w.Secret.Name != "" {
		_, err = s.signer(ctx, organization, w)
	}
	if err != nil {
		return err
	}
	return s.Guard.CheckName(ctx, address.Hostname())
}

func (s Sender) address(ctx context.Context, organization string, w resource.Webhook) (*url.URL, error) {
	if w.URL != "" {
		return webhook.ParseURL(w.URL)
	}
	text, err := s.Secrets.Value(ctx, organization, w.SecretURL.Name)
	if err != nil {
		return nil, err
	}
	address, err := webhook.ParseURL(text)
	if err != nil {
		return nil, failure.New(failure.Invalid, "the secret %s %v", w.SecretURL.Name, err)
	}
	return address, nil
}

func (s Sender) signer(ctx context.Context, organization string, w resource.Webhook) (*standardwebhooks.Webhook, error) {
	key, err := s.Secrets.Value(ctx, organization, w.Secret.Name)
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhook(strings.TrimSpace(key))
	if err != nil || len(strings.TrimPrefix(key, keyPrefix)) < base64.StdEncoding.EncodedLen(24) {
		return nil, failure.New(failure.Invalid, "the secret %s must be whsec_ and at least 24 bytes in base64; make one with: "+
			"echo whsec_$(openssl rand -base64 32) | slipway secret set %[1]s", w.Secret.Name)
	}
	return signer, nil
}

// Send makes one attempt. It returns the answer's status, and an error unless that is 2xx. Neither has any of the address,
// beyond its host, or of the answer's body.
func (s Sender) Send(ctx context.Context, organization string, w resource.Webhook, d resource.Delivery) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := s.request(ctx, organization, w, d)
	if err != nil {
		return "", err
	}
	client := http.Client{Transport: &http.Transport{DialContext: s.Guard.Dial, DisableKeepAlives: true}, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if failed, isRequest := errors.AsType[*url.Error](err); isRequest && failed.Timeout() {
		return "", failure.New(failure.Unreachable, "%s did not answer within %s", request.URL.Host, timeout)
	} else if isRequest {
		return "", failure.New(failure.Unreachable, "%.300s", redact.Text(failed.Err.Error(), request.URL.String()))
	}
	defer response.Body.Close()
	status := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
	if response.StatusCode/100 == 3 {
		status += ", and Slipway follows only up to three redirects of the kinds 307 and 308, and none from https to http"
	}
	if response.StatusCode/100 != 2 {
		return "", failure.New(failure.Unreachable, "%s answered %s", request.URL.Host, status)
	}
	return status, nil
}

func (s Sender) request(ctx context.Context, organization string, w resource.Webhook, d resource.Delivery) (*http.Request, error) {
	address, addressErr := s.address(ctx, organization, w)
	signer, signerErr := s.signer(ctx, organization, w)
	body, err := webhook.Body(w, d.Event)
	if err := cmp.Or(addressErr, signerErr, err); err != nil {
		return nil, err
	}
	now := time.Now()
	signature, signErr := signer.Sign(d.ID, now, body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err := cmp.Or(signErr, err); err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "slipway/"+version.Version)
	request.Header.Set(standardwebhooks.HeaderWebhookID, d.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// checkRedirect follows only 307 and 308. The others would drop the body, and what answered would pass for having got it.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if next.Method != http.MethodPost || len(via) > maxRedirects || next.URL.Scheme == "http" && via[0].URL.Scheme == "https" {
		return http.ErrUseLastResponse
	}
	// The address before may be a credential.
	next.Header.Del("Referer")
	return nil
}
