// Package cloudinit reads the part of cloud-config that Cluster API's kubeadm provider writes.
package cloudinit

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 16 << 20

// Facts fill in the placeholders that cloud-init would take from a metadata service.
type Facts struct{ Hostname, Address, ProviderID string }

// A Plan is files to write, and then a script to run.
type Plan struct {
	Files  []File
	Script string
}

// A File is one entry of write_files, decoded.
type File struct {
	Path    string
	Owner   string
	Mode    fs.FileMode
	Append  bool
	Content []byte
}

type config struct {
	Files        []fileEntry `yaml:"write_files"`
	BootCommands []string    `yaml:"bootcmd"`
	Commands     []string    `yaml:"runcmd"`
}

type fileEntry struct {
	Path        string `yaml:"path"`
	Owner       string `yaml:"owner"`
	Permissions string `yaml:"permissions"`
	Encoding    string `yaml:"encoding"`
	Append      bool   `yaml:"append"`
	Content     string `yaml:"content"`
}

var placeholder = regexp.MustCompile(`\{\{\s*(?:ds\.meta_data|v1)\.(\w+)\s*\}\}`)

// Parse reads bootstrap data. It refuses modules that it would not carry out.
func Parse(data []byte, facts Facts) (Plan, error) {
	values := map[string]string{
		"hostname": facts.Hostname, "local_hostname": facts.Hostname, "instance_id": facts.Hostname,
		"local_ipv4": facts.Address, "provider_id": facts.ProviderID,
	}
	text := placeholder.ReplaceAllStringFunc(string(data), func(match string) string {
		return cmp.Or(values[placeholder.FindStringSubmatch(match)[1]], match)
	})
	var c config
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&c); err != nil {
		return Plan{}, fmt.Errorf("own hosts run cloud-config with write_files, bootcmd and runcmd only: %w", err)
	}
	plan := Plan{Script: strings.Join(append(c.BootCommands, c.Commands...), "\n") + "\n"}
	for _, entry := range c.Files {
		file, err := entry.decode()
		if err != nil {
			return Plan{}, fmt.Errorf("write_files %q: %w", entry.Path, err)
		}
		plan.Files = append(plan.Files, file)
	}
	return plan, nil
}

func (e fileEntry) decode() (File, error) {
	if !path.IsAbs(e.Path) {
		return File{}, errors.New("the path must be absolute")
	}
	mode, err := strconv.ParseUint(cmp.Or(e.Permissions, "644"), 8, 9)
	if err != nil {
		return File{}, fmt.Errorf("permissions %q are not octal, up to 777", e.Permissions)
	}
	var content io.Reader = strings.NewReader(e.Content)
	switch e.Encoding {
	case "":
	case "base64":
		content = base64.NewDecoder(base64.StdEncoding, content)
	case "gzip+base64":
		if content, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, content)); err != nil {
			return File{}, err
		}
	default:
		return File{}, fmt.Errorf("the encoding %q is not supported; use base64 or gzip+base64", e.Encoding)
	}
	var decoded bytes.Buffer
	if size, err := decoded.ReadFrom(io.LimitReader(content, maxFileSize+1)); err != nil {
		return File{}, err
	} else if size > maxFileSize {
		return File{}, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	return File{Path: path.Clean(e.Path), Owner: e.Owner, Mode: fs.FileMode(mode), Append: e.Append, Content: decoded.Bytes()}, nil
}
