package stacktest

import (
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stack"
)

// Stores are the four, in the order that docs/backup.md gives for a backup.
var Stores = []string{"management", "git", "postgres", "temporal"}

// folderOf returns where a store's files are, and the components that have them open.
func (u *User) folderOf(store string) (string, []string) {
	switch {
	case store == "management":
		return u.Stack.Path("etcd"), []string{"etcd"}
	case store == "git" && u.Stack.Gitea:
		return u.Stack.Path("gitea"), []string{"gitea"}
	case store == "git":
		return u.Stack.Path("git"), nil
	}
	return u.Stack.Path(store), []string{store}
}

// BackUp saves the four stores in a folder of the user's while they run: PostgreSQL as a dump, and
// the others as a snapshot of their disks would.
func (u *User) BackUp(to string) {
	u.T.Helper()
	u.Run(`mkdir "$1"`, to)
	for _, store := range Stores {
		if store == "postgres" {
			u.Run(`pg_dump --format=custom --file "$1/postgres" "$2"`, to, u.Stack.DatabaseURL("postgres"))
			continue
		}
		folder, owners := u.folderOf(store)
		for _, owner := range owners {
			u.Stack.Daemon(owner).Signal(syscall.SIGSTOP)
		}
		u.Run(`cp -a "$1" "$2"`, folder, to+"/"+store)
		for _, owner := range owners {
			u.Stack.Daemon(owner).Signal(syscall.SIGCONT)
		}
	}
}

// Restore destroys stores, and brings them back from a backup. Slipway is stopped meanwhile.
func (u *User) Restore(from string, stores ...string) {
	u.T.Helper()
	ctx, readers := u.T.Context(), []string{"worker", "api"}
	if slices.Contains(stores, "management") {
		readers = slices.Concat([]string{"apiserver", "controller-manager", "provider", "simulator"}, stack.Managers, readers)
	}
	for _, name := range readers {
		require.NoError(u.T, u.Stack.Kill(name))
	}
	for _, store := range stores {
		folder, owners := u.folderOf(store)
		require.NoError(u.T, u.Stack.Stop(owners...))
		u.Run(`rm -rf "$1"`, folder)
		if store == "postgres" {
			require.NoError(u.T, u.Stack.StartPostgres(ctx))
			u.Run(`pg_restore --dbname "$2" "$1/postgres"`, from, u.Stack.DatabaseURL("postgres"))
			continue
		}
		u.Run(`cp -a "$1" "$2"`, from+"/"+store, folder)
		require.NoError(u.T, u.Stack.Start(ctx, owners...))
	}
	require.NoError(u.T, u.Stack.Start(ctx, readers[0]))
	require.NoError(u.T, u.Stack.Start(ctx, readers[1:]...))
}
