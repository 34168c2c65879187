package programs

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway/slipway/dev/process"
)

const (
	axeVersion = "4.14.1"
	axeDigest  = "FHfa+lmNjQZfJz1q8wKqIDwC6DExcHt/pkjNQb09a3NPjCKg2rhu5qb2S4r76ASyFNNtuFooJpZe37OgudVGtQ=="
)

// HasAxe reports whether axe-core can be installed. Its makers publish it only as a package of npm.
func HasAxe() bool {
	_, err := exec.LookPath("npm")
	return err == nil
}

// Axe returns the path of axe-core's script, which checks a page's accessibility.
func (c Cache) Axe(ctx context.Context) (string, error) {
	dir, err := c.Once("axe-core-"+axeVersion, "Installing axe-core "+axeVersion, func(dir string) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		} else if err := process.Run(ctx, "npm", "pack", "axe-core@"+axeVersion, "--pack-destination", dir); err != nil {
			return err
		}
		archive := filepath.Join(dir, "axe-core-"+axeVersion+".tgz")
		content, err := os.ReadFile(archive)
		if digest := sha512.Sum512(content); err != nil || base64.StdEncoding.EncodeToString(digest[:]) != axeDigest {
			return errors.Join(errors.New("the package is not the one that is pinned"), err)
		}
		return process.Run(ctx, "tar", "--no-same-owner", "-xzf", archive, "-C", dir, "package/axe.min.js")
	})
	return filepath.Join(dir, "package", "axe.min.js"), err
}
