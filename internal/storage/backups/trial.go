package backups

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Try writes, reads, lists and deletes a trial object in an organization's part of a bucket. Its error says which of those failed.
func Try(ctx context.Context, b Bucket, organization string) error {
	// No cluster's name has a dot.
	folder, word := path.Join(organization, ".trial"), rand.Text()
	name := path.Join(folder, word)
	if err := b.Put(ctx, name, strings.NewReader(word), int64(len(word))); err != nil {
		return fmt.Errorf("could not write a trial object: %w", err)
	}
	var errs []error
	if read, err := readAll(ctx, b, name, int64(len(word))); err != nil {
		errs = append(errs, fmt.Errorf("could not read the trial object that it wrote: %w", err))
	} else if string(read) != word {
		errs = append(errs, errors.New("read other content than it wrote"))
	}
	if listed, err := b.List(ctx, folder); err != nil {
		errs = append(errs, fmt.Errorf("could not list the trial object that it wrote: %w", err))
	} else if listed[word] == 0 {
		errs = append(errs, errors.New("did not find the trial object that it wrote in a listing"))
	}
	if err := b.Remove(ctx, name); err != nil {
		errs = append(errs, fmt.Errorf("could not delete the trial object %s: %w", name, err))
	}
	return errors.Join(errs...)
}

// readAll reads a file, or if it is larger than limit, one byte more than that.
func readAll(ctx context.Context, b Bucket, name string, limit int64) ([]byte, error) {
	content, err := b.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, limit+1))
}
