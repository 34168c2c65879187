package audit

import (
	"bytes"
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/dev/simulator/standin"
)

var (
	// marks are parts of keys, kubeconfigs and tokens.
	marks = []string{"PRIVATE KEY-----", "AGE-SECRET-KEY-1", "client-key-data", "slw_", standin.TokenPrefix, "eyJhbGciOi"}
	// A bootstrap token, and text in base64, are found among the words.
	word           = regexp.MustCompile(`[A-Za-z0-9+/._-]{16,}`)
	bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}\.?$`)
	notBase64      = regexp.MustCompile(`[._-]`)
)

// Scan returns what kind of secret data holds, plain or in base64, or nothing. It looks for those
// given, and for all that looks like a token, a key or a kubeconfig.
func Scan(data []byte, secrets ...string) string {
	for _, text := range append(secrets, marks...) {
		if bytes.Contains(data, []byte(text)) {
			return text
		}
	}
	var decoded []byte
	for _, found := range word.FindAll(data, -1) {
		if bootstrapToken.Match(found) {
			return "a bootstrap token"
		}
		// Base64 may begin anywhere in a word.
		for _, part := range notBase64.Split(string(found), -1) {
			for skip := 0; skip < 4 && len(part)-skip >= 12; skip++ {
				plain, _ := base64.RawStdEncoding.DecodeString(part[skip:])
				decoded = append(append(decoded, plain...), ' ')
			}
		}
	}
	if len(decoded) == 0 {
		return ""
	}
	return Scan(decoded, secrets...)
}

func (a *Audit) scan(where string, data []byte) {
	if what := Scan(data, append(a.Secrets, a.Stack.Token)...); what != "" {
		a.find(Leak, "%s holds %s", where, what)
	}
}

func (a *Audit) tables(ctx context.Context) error {
	rows, _ := a.db.Query(ctx, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, table := range tables {
		var content []byte
		err := a.db.QueryRow(ctx, `SELECT string_agg(t::text, E'\n') FROM `+pgx.Identifier{table}.Sanitize()+` t`).Scan(&content)
		if err != nil {
			return err
		}
		a.scan("the table "+table, content)
	}
	return err
}

func (a *Audit) logs() error {
	patterns := []string{"api.*", "worker*", "provider*"}
	if a.AllLogs {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(a.Stack.Path("logs", pattern))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			a.scan("the log "+filepath.Base(path), content)
		}
	}
	return nil
}
