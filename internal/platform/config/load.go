package config

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// A Setting describes one key.
type Setting struct {
	Key, Default, Doc string
	// For is api or worker where only that program uses the setting.
	For  string
	Type reflect.Type
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string {
	return "SLIPWAY_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(s.Key))
}

// Flag returns the name of the setting's flag.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Key, ".", "-") }

// Settings lists them all.
func Settings() []Setting { return settingsOf(reflect.TypeFor[Config](), "", "") }

func settingsOf(t reflect.Type, prefix, program string) []Setting {
	var settings []Setting
	for field := range t.Fields() {
		key, user := prefix+field.Tag.Get("mapstructure"), cmp.Or(field.Tag.Get("for"), program)
		if field.Type.Kind() == reflect.Struct {
			settings = append(settings, settingsOf(field.Type, key+".", user)...)
		} else {
			settings = append(settings, Setting{
				Key: key, Default: field.Tag.Get("default"), Doc: field.Tag.Get("doc"), For: user, Type: field.Type,
			})
		}
	}
	return settings
}

// AddFlags adds --config, and a flag for each setting of a program. With no program, it adds all.
func AddFlags(flags *pflag.FlagSet, program string) {
	flags.String("config", "", "A YAML file of settings. Default: $SLIPWAY_CONFIG.")
	for _, s := range Settings() {
		if s.For != "" && program != "" && s.For != program {
			continue
		}
		switch s.Type.Kind() {
		case reflect.Bool:
			flags.Bool(s.Flag(), false, s.Doc)
		case reflect.Slice:
			flags.StringSlice(s.Flag(), nil, s.Doc)
		default:
			flags.String(s.Flag(), s.Default, s.Doc)
		}
	}
}

// Load reads the settings, with flags that AddFlags made.
func Load(flags *pflag.FlagSet) (Config, error) {
	v := viper.New()
	file, _ := flags.GetString("config")
	if file = cmp.Or(file, os.Getenv("SLIPWAY_CONFIG")); file != "" {
		v.SetConfigFile(file)
		v.SetConfigType("yaml")
		if err := v.ReadInConfig(); err != nil {
			return Config{}, fmt.Errorf("%s: %w", file, err)
		}
	}
	settings, given := Settings(), v.AllKeys()
	var keys []string
	for _, s := range settings {
		keys = append(keys, s.Key)
		if s.Default != "" {
			v.SetDefault(s.Key, s.Default)
		}
		// Neither fails once it has a key and a flag.
		_ = v.BindEnv(s.Key, s.Variable())
		if flag := flags.Lookup(s.Flag()); flag != nil {
			_ = v.BindPFlag(s.Key, flag)
		}
	}
	var problems document.Problems
	for _, key := range slices.Sorted(slices.Values(given)) {
		if !slices.Contains(keys, key) && v.Get(key) != nil {
			problems.Add(key, "unknown setting%s", document.Suggest(key, keys))
		}
	}
	for _, s := range settings {
		if d, err := time.ParseDuration(v.GetString(s.Key)); s.Type == reflect.TypeFor[time.Duration]() && (err != nil || d <= 0) {
			problems.Add(s.Key, "%q must be a duration, such as 90s, 30m or 24h", v.GetString(s.Key))
		}
	}
	var c Config
	if len(problems) > 0 {
		return c, problems
	}
	if err := v.Unmarshal(&c); err != nil {
		return c, err
	}
	if c.Gateway.URL == "" && strings.HasPrefix(c.API.URL, "https://") {
		c.Gateway.URL = c.API.URL
	}
	c.Gateway.URL = strings.TrimSuffix(c.Gateway.URL, "/")
	return c, c.validate().Err()
}

func (c Config) validate() document.Problems {
	var problems document.Problems
	need := func(ok bool, key, message string) {
		if !ok {
			problems.Add(key, "%s", message)
		}
	}
	need(c.Database.URL != "", "database.url", "is required; set it in the file, as SLIPWAY_DATABASE_URL, or with --database-url")
	need(slices.Contains([]string{"debug", "info", "warn", "error"}, c.Log.Level), "log.level", "must be debug, info, warn or error")
	need((c.Temporal.CertFile == "") == (c.Temporal.KeyFile == ""), "temporal.cert-file", "and temporal.key-file go together")
	need((c.API.CertFile == "") == (c.API.KeyFile == ""), "api.cert-file", "and api.key-file go together")
	need(c.API.OperatorToken == "" || len(c.API.OperatorToken) >= 20, "api.operator-token",
		"must have at least 20 characters; openssl rand -hex 24 makes one")
	need(c.API.Rate > 0 && c.API.Burst > 0, "api.rate", "and api.burst must be above zero")
	need(c.OIDC.Issuer == "" || c.OIDC.Audience != "", "oidc.audience", "is required with oidc.issuer")
	need(c.Gateway.URL == "" && !c.Gateway.HasTunnels() || isAddress(c.Gateway.URL, "https"), "gateway.url",
		"must be an https:// address, since clusters' keys and people's tokens go there")
	need(!c.Gateway.HasTunnels() || isAddress(c.Gateway.ProxyURL, "http"), "gateway.proxy-url",
		"must be an address such as http://HOST:8081")
	need(c.Gateway.Tunnels > 0 && c.Gateway.Streams > 0, "gateway.tunnels", "and gateway.streams must be above zero")
	for _, version := range c.Versions {
		need(cluster.IsVersionOf(version, "") && version[0] == 'v', "versions",
			fmt.Sprintf("%q must be an exact version from %s, such as v1.36.1", version, kubeversion.Range()))
	}
	need(c.Worker.Concurrency > 1, "worker.concurrency", "must be at least 2")
	need(c.Worker.Helm.MemoryMiB >= 256, "worker.helm.memory-mib", "must be at least 256")
	need(c.Worker.Helm.Concurrency > 0, "worker.helm.concurrency", "must be at least 1")
	need(c.Worker.Helm.Processes > 0, "worker.helm.processes", "must be at least 1")
	need(c.Worker.Backups > 0, "worker.backups", "must be at least 1")
	need(c.Worker.Installs > 0, "worker.installs", "must be at least 1")
	need(slices.Contains([]string{"folder", "gitea", "github", "gitlab"}, c.Git.Host), "git.host",
		"must be folder, gitea, github or gitlab")
	need(c.Git.Host != "gitea" || c.Git.URL != "", "git.url", "is required for gitea")
	need(c.Git.Host == "folder" || c.Git.Owner != "", "git.owner", "is required for a git host")
	return problems
}

func isAddress(text, scheme string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Scheme == scheme && address.Host != "" && address.User == nil && address.RawQuery == ""
}
