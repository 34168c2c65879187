package cli

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/golden"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/webhook"
	"github.com/slipway/slipway/internal/platform/config"
)

const checkout = "../../../"

func flagTable(flags *pflag.FlagSet) string {
	if flags.Lookup("config") != nil {
		return "\nIt takes the [settings](configuration.md) as flags.\n"
	}
	var rows string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		usage := f.Usage
		if standard := strings.Trim(f.DefValue, "[]"); !slices.Contains([]string{"", "false", "0", "0s"}, standard) {
			usage += " Default: " + standard + "."
		}
		rows += golden.Row("`"+yesIf(f.Shorthand != "", "-"+f.Shorthand+", ")+"--"+f.Name+"`",
			yesIf(f.Annotations[cobra.BashCompOneRequiredFlag] != nil, "Required. ")+usage)
	})
	return yesIf(rows != "", "\n| Flag | |\n|---|---|\n"+rows)
}

func describeCommands(parent *cobra.Command) (text string) {
	for _, cmd := range parent.Commands() {
		text += "\n## " + strings.TrimSuffix(cmd.UseLine(), " [flags]") + "\n\n" + cmp.Or(cmd.Long, cmd.Short+".") + "\n" +
			flagTable(cmd.LocalFlags()) + describeCommands(cmd)
	}
	return text
}

func TestReference(t *testing.T) {
	root := new(app).root()
	golden.Check(t, checkout+"docs/reference/cli.md", "# The slipway command\n\n"+
		"Results go to standard output, and progress to standard error. A command that changes a cluster follows\n"+
		"its operation, and exits with 1 if that fails. Ctrl-C stops the watching, and not the operation.\n"+
		"`slipway completion SHELL` prints a completion script. `make generate` writes this page from the code.\n"+
		flagTable(root.PersistentFlags())+describeCommands(root))
}

// run runs the command with no server.
func run(t *testing.T, input string, args ...string) (code int, printed string) {
	t.Helper()
	var out bytes.Buffer
	return Run(t.Context(), args, strings.NewReader(input), &out, &out), out.String()
}

func TestAFileWithoutItsFlag(t *testing.T) {
	code, printed := run(t, "", "apply", "edge-1.yaml")
	assert.Equal(t, 1, code)
	assert.Contains(t, printed, "slipway apply -f edge-1.yaml")
}

func TestTheExamplesAreValid(t *testing.T) {
	examples, _ := filepath.Glob(checkout + "examples/*.yaml")
	require.NotEmpty(t, examples)
	for _, path := range examples {
		code, printed := run(t, "", "validate", "-f", path, "--templates", checkout+"dev/simulator/templates")
		assert.Zero(t, code, printed)
		assert.NotContains(t, printed, "not checked")
	}
}

var (
	block   = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	command = regexp.MustCompile(`(?m)(?:^|^\$ |-- )slipway ((?:[^\n<>|]|\\\n)*)`)
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// TestTheManual checks each page's files, commands and links.
func TestTheManual(t *testing.T) {
	pages, _ := filepath.Glob(checkout + "docs/*.md")
	for _, path := range append(pages, checkout+"README.md") {
		page, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range link.FindAllStringSubmatch(string(page), -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(match[1], filepath.Base(path)))
			if assert.FileExists(t, target, path) && match[2] != "" {
				assert.Contains(t, anchorsOf(t, target), match[2], path)
			}
		}
		for _, match := range block.FindAllStringSubmatch(string(page), -1) {
			switch language, text := match[1], match[2]; language {
			case "sh", "console":
				for _, line := range command.FindAllStringSubmatch(text, -1) {
					assert.NoError(t, parse(line[1]), "%s: %s", path, line[0])
				}
			case "yaml":
				assert.NoError(t, read(t, text), "%s:\n%s", path, text)
			}
		}
	}
}

func anchorsOf(t *testing.T, path string) (anchors []string) {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, match := range heading.FindAllStringSubmatch(string(page), -1) {
		anchors = append(anchors, strings.NewReplacer(" ", "-", "'", "", ",", "").Replace(strings.ToLower(match[1])))
	}
	return anchors
}

func parse(line string) error {
	words, err := shlex.Split(line)
	if err != nil {
		return err
	}
	cmd, rest, err := new(app).root().Find(words)
	if err != nil {
		return err
	}
	return cmp.Or(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
}

// read takes a block as a cloud account, a rollout, a webhook, a backup location, a cluster file, the chart's values or the
// servers' settings, by how it begins.
func read(t *testing.T, text string) error {
	t.Helper()
	switch {
	case strings.Contains(text, "\nprovider: "):
		_, problems := document.Decode[client.CloudAccount]([]byte(text))
		return problems.Err()
	case strings.Contains(text, "\nselector: "):
		_, problems := rollout.Parse([]byte(text))
		return problems.Err()
	case strings.Contains(text, "\nevents: ") || strings.Contains(text, "\nformat: "):
		_, problems := webhook.Parse([]byte(text))
		return problems.Err()
	case strings.Contains(text, "\nurl: "):
		location, problems := document.Decode[client.BackupLocation]([]byte(text))
		problems.Merge(backup.ValidateLocation(location))
		return problems.Err()
	case strings.HasPrefix(text, "name: "):
		if code, printed := run(t, text, "validate", "-f", "-"); code != 0 {
			return errors.New(printed)
		}
		return nil
	case strings.HasPrefix(text, "image: "):
		_, text, _ = strings.Cut(text, "\nconfig:\n")
	}
	file, flags := filepath.Join(t.TempDir(), "settings"), pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags, "")
	require.NoError(t,
		errors.Join(os.WriteFile(file, []byte(text), 0o600), flags.Parse([]string{"--config", file, "--database-url", "given"})))
	_, err := config.Load(flags)
	return err
}
