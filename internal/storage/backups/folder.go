package backups

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A folder is a Bucket on a file system that the API and the workers share.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) Put(_ context.Context, name string, content io.Reader, _ int64) error {
	parent := filepath.Dir(f.path(name))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(parent, "unfinished-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), f.path(name)); err != nil {
		return err
	}
	directory, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

func (f folder) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) List(_ context.Context, name string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, fs.WalkDir(os.DirFS(f.path(name)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		// Another backup may be writing or pruning meanwhile.
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (folder) Uploads(context.Context, string) ([]string, error) { return nil, nil }

func (f folder) Remove(_ context.Context, name string) error {
	err := os.RemoveAll(f.path(name))
	// This fails unless the file was its folder's last.
	_ = os.Remove(filepath.Dir(f.path(name)))
	return err
}
