package auth

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/slipway/slipway/internal/model/failure"
)

// HasIssuer reports whether people can sign in by OIDC.
func (s *Sessions) HasIssuer() bool { return s.issuer != nil }

// IssuerURL returns where a browser goes to sign in, and the proof key (RFC 7636) that Exchange will need.
func (s *Sessions) IssuerURL(ctx context.Context, callback, state string) (address, verifier string, err error) {
	config, err := s.issuer.flow(ctx, callback)
	if err != nil {
		return "", "", err
	}
	verifier = oauth2.GenerateVerifier()
	return config.AuthCodeURL(state, oauth2.AccessTypeOffline, oauth2.S256ChallengeOption(verifier)), verifier, nil
}

// Exchange returns the credential for the code that a browser has brought back. The API checks its token.
func (s *Sessions) Exchange(ctx context.Context, callback, code, verifier string) (Credential, error) {
	config, err := s.issuer.flow(ctx, callback)
	if err != nil {
		return Credential{}, err
	}
	return credentialOf(config.Exchange(oidc.ClientContext(ctx, s.issuer.client), code, oauth2.VerifierOption(verifier)))
}

func (i *issuer) renew(ctx context.Context, refreshToken string) (Credential, error) {
	config, err := i.flow(ctx, "")
	if err != nil {
		return Credential{}, err
	}
	return credentialOf(config.TokenSource(oidc.ClientContext(ctx, i.client), &oauth2.Token{RefreshToken: refreshToken}).Token())
}

func (i *issuer) flow(ctx context.Context, callback string) (*oauth2.Config, error) {
	if i == nil {
		return nil, failure.New(failure.NotFound, "This installation has no OIDC issuer. Sign in with an API token.")
	}
	provider, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	config := &oauth2.Config{
		ClientID: i.Audience, ClientSecret: cmp.Or(i.ClientSecret, i.PublicSecret), Scopes: i.Scopes,
		Endpoint: provider.Endpoint(), RedirectURL: callback,
	}
	if i.ClientSecret == "" {
		// A public client names itself in the request's body. Trying a header first could use up a code.
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return config, nil
}

// credentialOf reads the issuer's answer. A refusal is Unauthenticated, and an outage is not.
func credentialOf(answer *oauth2.Token, err error) (Credential, error) {
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused &&
		(refusal.Response.StatusCode == http.StatusBadRequest || refusal.Response.StatusCode == http.StatusUnauthorized) {
		return Credential{}, failure.New(failure.Unauthenticated, "The issuer refused: %.100s %.300s",
			refusal.ErrorCode, refusal.ErrorDescription)
	} else if err != nil {
		return Credential{}, err
	}
	token, _ := answer.Extra("id_token").(string)
	if token == "" {
		return Credential{}, failure.New(failure.Unauthenticated, "The issuer gave no ID token. The setting oidc.scopes must have openid.")
	}
	return Credential{Token: token, RefreshToken: answer.RefreshToken}, nil
}
