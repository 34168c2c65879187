package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/download"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	mirrorTimeout = 3 * time.Second
	// mirrorFreshness is how long a reading of a mirror serves those who would wait for a new one.
	mirrorFreshness = 30 * time.Second
	// mirrorMemory is how long the versions of a mirror that no cluster uses are kept.
	mirrorMemory = 7 * 24 * time.Hour
)

// Versions knows which versions of Kubernetes can be had, for templates that list none.
type Versions struct {
	// Listed are those of the setting. With any, no mirror is read.
	Listed []string
	// Default is the installation's mirror. Guard limits where any other may be.
	Default string
	Guard   dialguard.Guard
}

// A Reading is the versions of a mirror, and how well they are known.
type Reading struct {
	cluster.Published

	CheckedAt time.Time
}

// MirrorOf returns the mirror that a cluster of a template would have. It is empty for the installation's.
func MirrorOf(spec cluster.Spec, t catalog.Template) string {
	return cmp.Or(spec.Hosts.Mirror, t.Defaults.Hosts.Mirror)
}

// Known returns a mirror's last known versions, and dials nothing.
func (v Versions) Known(ctx context.Context, db *postgres.DB, address string) (Reading, error) {
	if len(v.Listed) > 0 {
		return Reading{Published: cluster.Published{Source: "the setting versions", Versions: v.Listed}}, nil
	}
	m, err := db.Mirrors.Get(ctx, v.address(address))
	if errors.Is(err, postgres.ErrNotFound) {
		err = nil
	}
	published := cluster.Published{Source: "the mirror " + v.address(address), Versions: m.Versions, Error: m.Error}
	return Reading{published, m.CheckedAt}, err
}

// Current is Known, after reading the mirror unless that has just been done.
func (v Versions) Current(ctx context.Context, db *postgres.DB, address string) (Reading, error) {
	known, err := v.Known(ctx, db, address)
	if err != nil || len(v.Listed) > 0 || time.Since(known.CheckedAt) < mirrorFreshness {
		return known, err
	}
	if err := db.Mirrors.Save(ctx, v.read(ctx, v.address(address), known.Versions)); err != nil {
		return known, err
	}
	return v.Known(ctx, db, address)
}

// Refresh reads the installation's mirror and those of its clusters, and forgets the others in time.
func (v Versions) Refresh(ctx context.Context, db *postgres.DB) error {
	addresses, err := db.Mirrors.InUse(ctx)
	var reads errgroup.Group
	reads.SetLimit(4)
	for _, address := range append(addresses, v.Default) {
		reads.Go(func() error {
			_, err := v.Current(ctx, db, address)
			return err
		})
	}
	return errors.Join(err, reads.Wait(), db.Mirrors.ForgetBefore(ctx, time.Now().Add(-mirrorMemory)))
}

func (v Versions) address(given string) string {
	return strings.TrimRight(cmp.Or(given, v.Default), "/")
}

// read asks a mirror for the newest patch of each minor version. What it does not answer for stays as it was known.
func (v Versions) read(ctx context.Context, address string, known []string) postgres.Mirror {
	transport := &http.Transport{DialContext: v.Guard.Dial, DisableKeepAlives: true}
	if address == v.address("") {
		transport.DialContext, transport.Proxy = dialguard.Anywhere.Dial, http.ProxyFromEnvironment
	}
	client := &http.Client{Timeout: mirrorTimeout, Transport: transport}
	found, errs := make([]string, len(kubeversion.Minors)), make([]error, len(kubeversion.Minors))
	var reads sync.WaitGroup
	for i, minor := range kubeversion.Minors {
		reads.Go(func() { found[i], errs[i] = newestPatch(ctx, client, address, minor.Name) })
	}
	reads.Wait()
	m := postgres.Mirror{Address: address, CheckedAt: time.Now()}
	if err := cmp.Or(errs...); err != nil {
		m.Error = fmt.Sprintf("%.300s", redact.Text(err.Error()))
	} else if cmp.Or(found...) == "" {
		m.Error, m.Versions = "it has no file stable-1.N.txt that names a version", known
		return m
	}
	for i, minor := range kubeversion.Minors {
		for _, old := range known {
			if errs[i] != nil && cluster.IsVersionOf(old, minor.Name) {
				found[i] = old
			}
		}
		if found[i] != "" {
			m.Versions = append(m.Versions, found[i])
		}
	}
	return m
}

// newestPatch returns nothing for a minor version that the mirror lacks.
func newestPatch(ctx context.Context, client *http.Client, mirror, minor string) (string, error) {
	file := mirror + "/stable-" + strings.TrimPrefix(minor, "v") + ".txt"
	text, err := download.Text(ctx, client, file)
	switch text = "v" + strings.TrimPrefix(strings.TrimSpace(text), "v"); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !cluster.IsVersionOf(text, minor):
		return "", fmt.Errorf("%s must hold one version of %s, such as %[2]s.0", file, minor)
	}
	return text, nil
}

// ReleasesOf returns what a cluster could be upgraded to, as far as that is known without dialling.
func (r Reviewer) ReleasesOf(ctx context.Context, db *postgres.DB, c cluster.Resolved) cluster.Releases {
	t, err := r.Template(ctx, db, c.Template)
	if c.Adopted() {
		t = catalog.Template{}
	} else if err != nil {
		return cluster.Releases{}
	}
	reading, _ := r.Versions.Known(ctx, db, MirrorOf(c.Spec, t))
	return cluster.Offered(t.Releases, reading.Published)
}
