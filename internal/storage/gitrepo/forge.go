package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/model/failure"
)

// A Forge is Gitea, Forgejo or GitHub. For the few calls that Slipway makes, their APIs are the same.
type Forge struct{ *apiClient }

// Gitea returns a Gitea or Forgejo server. owner is an organization, or the token's own user.
func Gitea(address, owner, token string) *Forge {
	web := strings.TrimSuffix(address, "/")
	return &Forge{newAPIClient(web, web+"/api/v1", owner, token)}
}

// GitHub returns github.com, or with an address, a GitHub Enterprise Server.
func GitHub(address, owner, token string) *Forge {
	f := Gitea(cmp.Or(address, "https://github.com"), owner, token)
	if f.api = f.web + "/api/v3"; f.web == "https://github.com" {
		f.api = "https://api.github.com"
	}
	// GitHub asks for a second between such requests.
	f.writes = rate.NewLimiter(rate.Every(time.Second), 1)
	return f
}

func (r Repo) name() string { return r.Organization + "-" + r.Cluster + "-" + r.ID }

func (f *Forge) path(r Repo) string { return "/" + url.PathEscape(f.owner) + "/" + r.name() }

func (f *Forge) remote(r Repo) (string, transport.AuthMethod) {
	return f.web + f.path(r) + ".git", &githttp.BasicAuth{Username: "x-access-token", Password: f.token}
}

// Ensure implements Host.
func (f *Forge) Ensure(ctx context.Context, r Repo) (string, error) {
	address := f.web + f.path(r)
	found, err := f.call(ctx, http.MethodGet, "/repos"+f.path(r), nil)
	if errors.Is(err, errMissing) {
		var collection string
		if collection, err = f.collection(ctx); err == nil {
			found, err = f.call(ctx, http.MethodPost, collection, &forgeObject{Name: r.name(), Description: r.description(), Private: true})
		}
	}
	return r.checkFound(address, found, err)
}

// checkFound returns a repository's address if the cluster can use it.
func (r Repo) checkFound(address string, found forgeObject, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case found.Description != r.description():
		return "", r.notOurs(address)
	case found.Archived:
		return "", failure.New(failure.Rejected, "the repository %s is archived; unarchive it, then retry", address)
	}
	return address, nil
}

// collection returns where the owner's repositories are made.
func (f *Forge) collection(ctx context.Context) (string, error) {
	organization := "/orgs/" + url.PathEscape(f.owner)
	_, err := f.call(ctx, http.MethodGet, organization, nil)
	if !errors.Is(err, errMissing) {
		return organization + "/repos", err
	}
	user, err := f.call(ctx, http.MethodGet, "/user", nil)
	if err == nil && !strings.EqualFold(user.Login, f.owner) {
		err = failure.New(failure.Rejected, "%s has no organization %s, and the token is not that user's; check git.owner", f.web, f.owner)
	}
	return "/user/repos", err
}

// Active implements Host.
func (f *Forge) Active(ctx context.Context, r Repo) (bool, error) {
	return f.active(ctx, r, "/repos"+f.path(r))
}

// Archive implements Host.
func (f *Forge) Archive(ctx context.Context, r Repo) error {
	if active, err := f.Active(ctx, r); err != nil || !active {
		return err
	}
	_, err := f.call(ctx, http.MethodPatch, "/repos"+f.path(r), &forgeObject{Archived: true})
	return err
}

// Check implements Host.
func (f *Forge) Check(ctx context.Context) error {
	_, err := f.collection(ctx)
	return err
}
