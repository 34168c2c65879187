package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
)

// StartPostgres starts PostgreSQL, whose database postgres is Slipway's.
func (s *Stack) StartPostgres(ctx context.Context) error {
	if err := s.Install(ctx, programs.PostgreSQL); err != nil {
		return err
	}
	if !exists(s.Path("postgres")) {
		draft := s.Path("postgres.new")
		if err := errors.Join(os.RemoveAll(draft), s.write("pki/postgres.password", s.Token)); err != nil {
			return err
		}
		initdb := exec.CommandContext(ctx, s.Program("postgresql", "initdb"), "--pgdata", draft, "--username=slipway",
			"--auth=scram-sha-256", "--pwfile", s.Path("pki/postgres.password"), "--encoding=UTF8", "--no-locale", "--no-sync")
		initdb.SysProcAttr = notRoot()
		if _, err := process.Output(initdb); err != nil {
			return err
		}
		if err := os.Rename(draft, s.Path("postgres")); err != nil {
			return err
		}
	}
	return errors.Join(s.link("postgresql", "psql", "pg_dump", "pg_restore"), s.Start(ctx, "postgres"))
}

func (s *Stack) postgres() component {
	url := s.DatabaseURL("postgres")
	return component{
		// Shared memory in files goes with the stack's folder, however PostgreSQL ended.
		command: []string{
			s.Program("postgresql", "postgres"), "-D", s.Path("postgres"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port("postgres")),
			"-k", "", "-c", "dynamic_shared_memory_type=mmap", "-c", "max_connections=200",
		},
		attr: notRoot(), stop: syscall.SIGINT,
		ready: func(ctx context.Context) error {
			connection, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			return connection.Close(ctx)
		},
	}
}

// GiteaOwner is the user that owns the repositories in the stack's Gitea. Its password is the stack's token.
const GiteaOwner = "slipway"

// GiteaURL returns Gitea's address.
func (s *Stack) GiteaURL() string { return "http://" + s.Address("gitea") }

// GiteaToken returns the owner's access token, once Gitea has been started.
func (s *Stack) GiteaToken() string {
	token, _ := os.ReadFile(s.Path("gitea", "token"))
	return strings.TrimSpace(string(token))
}

const giteaSettings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 10000
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// StartGitea starts Gitea, with one user.
func (s *Stack) StartGitea(ctx context.Context) error {
	if err := s.Install(ctx, programs.Gitea); err != nil {
		return err
	}
	if s.GiteaToken() == "" {
		err := errors.Join(os.RemoveAll(s.Path("gitea")),
			s.write("gitea/app.ini", fmt.Sprintf(giteaSettings, s.Port("gitea"), s.GiteaURL())))
		if err != nil {
			return err
		}
		var token string
		for _, args := range [][]string{
			{"migrate"},
			{
				"admin", "user", "create", "--username", GiteaOwner, "--password", s.Token,
				"--email", "slipway@slipway.invalid", "--must-change-password=false",
			},
			{
				"admin", "user", "generate-access-token", "--username", GiteaOwner,
				"--scopes", "write:repository,write:organization,write:user", "--raw",
			},
		} {
			c := s.giteaCommand(args...)
			cmd := exec.CommandContext(ctx, c.command[0], c.command[1:]...)
			cmd.Env, cmd.SysProcAttr = append(os.Environ(), c.env...), c.attr
			var err error
			if token, err = process.Output(cmd); err != nil {
				return err
			}
		}
		if err := s.write("gitea/token", token); err != nil {
			return err
		}
	}
	return s.Start(ctx, "gitea")
}

func (s *Stack) gitea() component { return s.giteaCommand("web") }

func (s *Stack) giteaCommand(args ...string) component {
	return component{
		command: append([]string{s.Program("gitea", "gitea"), "--work-path", s.Path("gitea"),
			"--config", s.Path("gitea", "app.ini")}, args...),
		env: []string{"USER=gitea", "HOME=" + s.Path("gitea")}, attr: notRoot(),
		ready: answers(s.GiteaURL() + "/api/healthz"),
	}
}
