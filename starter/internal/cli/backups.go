package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) backupLocations() *cobra.Command {
	var path, keyPath string
	set := a.command("set", "Try a backup location from a file, and make or replace it",
		func(ctx context.Context, c *client.Client, _ []string) error {
			data, err := a.read(path)
			if err != nil {
				return err
			}
			location, problems := document.Decode[client.BackupLocation](data)
			if problems.Merge(backup.ValidateLocation(location)); len(problems) > 0 {
				return fmt.Errorf("%s:\n%w", path, problems)
			}
			if location, err = c.SetBackupLocation(ctx, location); err == nil {
				fmt.Fprintf(a.log, "Slipway wrote, read and deleted a trial object there. No backup can be opened without its key, "+
					"so keep a copy outside Slipway: slipway backup-location key %s -f FILE\n", location.Name)
			}
			return showAll(a, location, err)
		})
	set.Aliases = []string{"create"}
	key := a.command("key NAME", "Print the keys that open a location's backups",
		func(ctx context.Context, c *client.Client, args []string) error {
			key, err := c.BackupKey(ctx, args[0])
			switch {
			case err != nil:
				return err
			case keyPath != "":
				return saveKeys(keyPath, key)
			}
			a.keepOutputPrivate()
			return show(a, resource.BackupKey{Key: key}, func(w io.Writer) { fmt.Fprint(w, key) })
		})
	key.Flags().StringVarP(&keyPath, "file", "f", "", "Save them in this file, which only you can read.")
	return group("backup-location", "Manage the buckets and folders that backups are kept in",
		fileFlag(set, &path, "A file with name and url, and for S3, accessKeyID and secretAccessKey."),
		a.command("list", "List backup locations", func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.All(c.BackupLocations(ctx))
			return table(a, all, err, "NAME,URL", func(l client.BackupLocation) []string { return []string{l.Name, l.URL} })
		}),
		a.command("get NAME", "Show a backup location", func(ctx context.Context, c *client.Client, args []string) error {
			location, err := c.BackupLocation(ctx, args[0])
			return showAll(a, location, err)
		}),
		key,
		a.deleting("Forget a location that no cluster uses, and leave its backups", (*client.Client).DeleteBackupLocation))
}

// saveKeys overwrites nothing that the new file lacks, since that may be the only copy of a key.
func saveKeys(path, keys string) error {
	old, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(string(old)) {
		if !strings.Contains(keys, word) {
			return fmt.Errorf("%s has other content, which may be the key of older backups; keep it, and name another file", path)
		}
	}
	return savePrivate(path, []byte(keys))
}

func (a *app) backups() *cobra.Command {
	var location string
	create := a.changing("create CLUSTER", "Back a cluster up now",
		func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
			return c.BackupCluster(ctx, args[0], client.BackupRequest{Location: location}, options...)
		})
	create.Flags().StringVar(&location, "location", "", "Default: the one in the cluster's file, or else the organization's only one.")
	list := a.command("list CLUSTER", "List a cluster's backups, newest first, also after it has been deleted",
		func(ctx context.Context, c *client.Client, args []string) error {
			all, err := c.Backups(ctx, args[0], location)
			if err != nil {
				return err
			}
			for _, warning := range all.Warnings {
				fmt.Fprintln(a.log, "Warning:", warning)
			}
			return show(a, all, func(w io.Writer) { printBackups(w, all.Items) })
		})
	remove := a.command("delete CLUSTER ID", "Delete a backup", func(ctx context.Context, c *client.Client, args []string) error {
		err := c.DeleteBackup(ctx, args[0], location, args[1])
		if err == nil {
			fmt.Fprintf(a.log, "The backup %s of %s was deleted.\n", args[1], args[0])
		}
		return err
	})
	for _, cmd := range []*cobra.Command{list, remove} {
		cmd.Flags().StringVar(&location, "location", "", "Look only in this location. Default: in all of the organization's.")
	}
	return group("backup", "Take and list backups of clusters' etcd", create, list, remove)
}

func printBackups(w io.Writer, all []client.Backup) {
	header := []string{"ID", "AGE", "REASON", "VERSION", "SIZE", "LOCATION", "CLUSTER ID", "DAMAGE"}
	if !slices.ContainsFunc(all, func(b client.Backup) bool { return b.Damage != "" }) {
		header = header[:len(header)-1]
	}
	row(w, header...)
	for _, b := range all {
		known := !b.CreatedAt.IsZero()
		row(w, []string{
			b.ID, yesIf(known, ago(b.CreatedAt)), string(b.Reason), b.Version, yesIf(known, fmt.Sprintf("%.1f MB", float64(b.Size)/1e6)),
			b.Location, b.ClusterID, b.Damage,
		}[:len(header)]...)
	}
}

// backupOf says how a cluster's backups are doing. Its health has the reason for a failure.
func backupOf(b client.BackupStatus) string {
	if b.State == "" {
		return ""
	}
	text := "none yet"
	if b.Latest != "" {
		text = b.Latest + ", " + ago(b.LatestAt) + " ago"
	}
	return text + yesIf(time.Now().Before(b.DueAt), "; the next is due at "+b.DueAt.UTC().Format(time.RFC3339))
}

func backupTroubleOf(c client.Cluster) string {
	return yesIf(c.Backup.State == client.BackupFailed || c.Backup.State == client.BackupOverdue, ", backup "+string(c.Backup.State))
}
