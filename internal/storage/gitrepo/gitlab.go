package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/slipway/slipway/internal/model/failure"
)

// A GitLabGroup is a group, a subgroup or a user's own namespace on GitLab.
type GitLabGroup struct{ *apiClient }

// GitLab returns gitlab.com, or with an address, a self-managed instance. owner is a path such as platform/clusters.
func GitLab(address, owner, token string) *GitLabGroup {
	web := strings.TrimSuffix(cmp.Or(address, "https://gitlab.com"), "/")
	return &GitLabGroup{newAPIClient(web, web+"/api/v4", strings.Trim(owner, "/"), token)}
}

var dashes = regexp.MustCompile(`-+`)

// projectName has no two dashes in a row, which GitLab refuses. The ID keeps it unique.
func projectName(r Repo) string { return dashes.ReplaceAllString(r.name(), "-") }

func (g *GitLabGroup) address(r Repo) string { return g.web + "/" + g.owner + "/" + projectName(r) }

func (g *GitLabGroup) project(r Repo) string {
	return "/projects/" + url.PathEscape(g.owner+"/"+projectName(r))
}

func (g *GitLabGroup) remote(r Repo) (string, transport.AuthMethod) {
	return g.address(r) + ".git", &githttp.BasicAuth{Username: "oauth2", Password: g.token}
}

// Ensure implements Host.
func (g *GitLabGroup) Ensure(ctx context.Context, r Repo) (string, error) {
	found, err := g.call(ctx, http.MethodGet, g.project(r), nil)
	if errors.Is(err, errMissing) {
		project := forgeObject{Name: projectName(r), Path: projectName(r), Description: r.description(), Visibility: "private"}
		if project.NamespaceID, err = g.namespace(ctx); err == nil {
			found, err = g.call(ctx, http.MethodPost, "/projects", &project)
		}
	}
	return r.checkFound(g.address(r), found, err)
}

func (g *GitLabGroup) namespace(ctx context.Context) (int64, error) {
	found, err := g.call(ctx, http.MethodGet, "/namespaces/"+url.PathEscape(g.owner), nil)
	if errors.Is(err, errMissing) {
		err = failure.New(failure.Rejected,
			"%s has no group %s that the token can see; git.owner is its full path, such as platform/clusters",
			g.web, g.owner)
	}
	return found.ID, err
}

// Active implements Host.
func (g *GitLabGroup) Active(ctx context.Context, r Repo) (bool, error) {
	return g.active(ctx, r, g.project(r))
}

// Archive implements Host.
func (g *GitLabGroup) Archive(ctx context.Context, r Repo) error {
	if active, err := g.Active(ctx, r); err != nil || !active {
		return err
	}
	_, err := g.call(ctx, http.MethodPost, g.project(r)+"/archive", &forgeObject{})
	return err
}

// Check implements Host.
func (g *GitLabGroup) Check(ctx context.Context) error {
	_, err := g.namespace(ctx)
	return err
}
