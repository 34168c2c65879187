package backup_test

import (
	"encoding/json"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/cluster"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string][4]string{
		"s3://bucket":                     {"https://s3.amazonaws.com", "bucket", "", ""},
		"s3://bucket/a/b/?region=eu-1":    {"https://s3.amazonaws.com", "bucket", "a/b", "eu-1"},
		"s3://a.b/x?endpoint=s3.test:444": {"https://s3.test:444", "a.b", "x", ""},
		"s3://abc?endpoint=http://[::1]/": {"http://[::1]", "abc", "", ""},
	} {
		a, err := backup.ParseAddress(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [4]string{a.Endpoint.String(), a.Bucket, a.Prefix, a.Region})
	}
	for text, want := range map[string]string{
		"bucket/prefix":                          "must be s3://BUCKET",
		"https://s3.test/bucket":                 "must be s3://BUCKET",
		"s3://id:hunter2@bucket":                 "cannot hold credentials",
		"s3://bucket?endpoint=id:hunter2@host":   "no path and no credentials",
		"s3://bucket?endpoint=https://host/path": "no path and no credentials",
		"s3://bucket?secret=hunter2":             "takes only endpoint and region",
		"s3://Bucket":                            "lower-case",
		"s3://bucket/a/%2e%2e/b":                 "cannot have . or ..",
		"file://var/backups":                     "three slashes",
	} {
		_, err := backup.ParseAddress(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("s3://bucket/a/b?endpoint=https://s3.test:444&region=eu-1")
	f.Add("file:///var/../backups/")
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := backup.ParseAddress(text); err == nil && a.Folder != "" {
			assert.True(t, path.IsAbs(a.Folder))
		} else if err == nil {
			assert.True(t, fs.ValidPath(path.Join(a.Bucket, a.Prefix)) && a.Endpoint.User == nil && a.Endpoint.Host != "")
		}
	})
}

var moment = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

func sample() backup.Contents {
	return backup.Contents{
		Manifest: backup.Manifest{Format: backup.Format, ID: backup.NewID(moment, "run"), CreatedAt: moment, Version: "v1.34.3"},
		File:     cluster.Spec{Name: "a"}, Authorities: backup.Authorities{"etcd/ca.key": []byte("key")},
		Secrets: map[string][]byte{"word": {0, 0xff}},
	}
}

func FuzzParseManifest(f *testing.F) {
	data, err := json.Marshal(sample().Manifest)
	require.NoError(f, err)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := backup.ParseManifest(data)
		assert.Equal(t, err == nil, backup.IsID(m.ID))
	})
}

func FuzzParseContents(f *testing.F) {
	data, err := sample().Tar()
	require.NoError(f, err)
	parsed, err := backup.ParseContents(data)
	require.NoError(f, err)
	require.Equal(f, sample(), parsed)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, _ := backup.ParseContents(data)
		for name := range parsed.Secrets {
			assert.Empty(t, cluster.ValidateName("secret", name))
		}
	})
}

func TestWhichVersionsRunABackup(t *testing.T) {
	m := backup.Manifest{Version: "v1.33.4"}
	for _, running := range []string{"v1.33.0", "v1.33.9", "v1.34.3"} {
		assert.NoError(t, m.CheckVersion(running))
	}
	assert.ErrorContains(t, m.CheckVersion("v1.32.9"), "the older v1.32.9 cannot read")
	assert.ErrorContains(t, m.CheckVersion("v1.35.0"), "only one minor version back")
	assert.ErrorContains(t, backup.Manifest{Version: "v1.99.0"}.CheckVersion("v1.34.3"), "this Slipway runs only")
}

func TestEachRestoreEndsOnAHigherRevision(t *testing.T) {
	old := backup.Manifest{EtcdRevision: 1000}
	first := old.EtcdRevision + old.RevisionBump(moment)
	assert.Greater(t, old.EtcdRevision+old.RevisionBump(moment.Add(time.Minute)), first+1_000_000)
	later := backup.Manifest{EtcdRevision: first + 5}
	assert.GreaterOrEqual(t, later.RevisionBump(moment.Add(-time.Hour)), int64(1_000_000_000), "with a clock that is behind")
}

func TestPruningKeepsTheNewestGoodOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	for range 2000 {
		var all []backup.Listed
		var good, spared []string
		for i := range random.IntN(12) {
			b := backup.Listed{Damage: []string{"", "", "cut short"}[random.IntN(3)]}
			b.ID, b.ClusterID = backup.NewID(moment.Add(-time.Duration(i)*time.Hour), "run"), []string{"ours", "ours",
				"other"}[random.IntN(3)]
			if all = append(all, b); b.ClusterID != "ours" || random.IntN(8) == 0 {
				spared = append(spared, b.ID)
			}
			if b.ClusterID == "ours" && b.Damage == "" {
				good = append(good, b.ID)
			}
		}
		require.True(t, slices.IsSortedFunc(all, backup.NewestFirst))
		keep := random.IntN(4)
		kept := good[:min(len(good), max(keep, 1))]
		surplus := backup.Surplus(all, "ours", keep, spared...)
		for _, id := range slices.Concat(kept, spared) {
			require.NotContains(t, surplus, id)
		}
		for _, id := range good[len(kept):] {
			require.Equal(t, !slices.Contains(spared, id), slices.Contains(surplus, id))
		}
	}
}
