// Package stack runs all of Slipway, and all that it depends on, as processes on this machine.
package stack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/big"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/testhost"
)

const stateFile = "stack.json"

// A Stack is one folder's worth of processes and their data. It is saved there, so that any later
// process can carry on with it.
type Stack struct {
	Dir string `json:"-"`
	// Progress takes a line for each slow thing that is done.
	Progress io.Writer `json:"-"`

	// Source is the checkout, and Bin where Slipway's own binaries are.
	Source, Bin string
	Ports       map[string]int
	// Token is the operator's, and also the password of PostgreSQL and Gitea.
	Token string
	// Testbed is zero on a stack that has no test hosts.
	Testbed testhost.Testbed
	// Advertise is an address of this machine where the user's own machines can join.
	Advertise netip.Addr
	// Gitea has the workers keep repositories there, and not in a folder.
	Gitea bool
	// TemporalOnPostgres has Temporal keep its data in the stack's PostgreSQL, as in production. It then has no UI.
	TemporalOnPostgres bool
	// Managed has the management cluster take no bootstrap tokens and sign no client certificates, as EKS and its like do.
	Managed bool
	// Extra is set on a stack that is only one more management cluster, in another stack's folder.
	Extra bool
	// Settings are SLIPWAY_* variables for the API and the workers, over the stack's own settings.
	Settings []string
	// Paths holds the folders of installed programs, by name.
	Paths map[string]string
}

// Open returns the stack in a folder, or fs.ErrNotExist if there is none.
func Open(dir string, progress io.Writer) (*Stack, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Stack{Dir: dir, Progress: progress}
	saved, err := os.ReadFile(s.Path(stateFile))
	if err != nil {
		return s, err
	}
	return s, json.Unmarshal(saved, s)
}

// OpenOrCreate is Open, but prepares a new stack where there is none. source is the checkout.
func OpenOrCreate(dir, source string, progress io.Writer) (*Stack, error) {
	s, err := Open(dir, progress)
	if !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	if s.Source, err = filepath.Abs(source); err != nil {
		return nil, err
	}
	s.Bin, s.Token = filepath.Join(s.Source, "bin"), "slw_"+rand.Text()
	s.Ports, s.Paths = map[string]int{}, map[string]string{}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	return s, s.Save()
}

// Save records the stack.
func (s *Stack) Save() error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.Path(stateFile+".new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(s.Path(stateFile+".new"), s.Path(stateFile))
}

// Path returns that of a file of the stack's.
func (s *Stack) Path(elements ...string) string {
	return filepath.Join(append([]string{s.Dir}, elements...)...)
}

// Program returns the path of an installed program's binary.
func (s *Stack) Program(program, binary string) string {
	return filepath.Join(s.Paths[program], binary)
}

// Install installs a program if the cache lacks it, and notes where it is.
func (s *Stack) Install(ctx context.Context, p programs.Program) error {
	cache, err := programs.UserCache(s.Progress)
	if err == nil {
		s.Paths[p.Name], err = cache.Install(ctx, p)
	}
	return err
}

// Ports are chosen below the range that the kernel hands out, so that no outgoing connection takes
// one while its process is down. For the same reason, an extra management cluster has a range of its own.
const firstExtraPort, firstPort, endPort = 10000, 20000, 32000

// Port returns the port that has a name, and chooses a free one the first time.
func (s *Stack) Port(name string) int {
	first, end := firstPort, endPort
	if s.Extra {
		first, end = firstExtraPort, firstPort
	}
	for s.Ports[name] == 0 {
		offset, _ := rand.Int(rand.Reader, big.NewInt(int64(end-first)))
		port := first + int(offset.Int64())
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: port}); err == nil {
			_ = listener.Close()
			if !slices.Contains(slices.Collect(maps.Values(s.Ports)), port) {
				s.Ports[name] = port
			}
		}
	}
	return s.Ports[name]
}

// Address returns 127.0.0.1 and a named port.
func (s *Stack) Address(port string) string { return "127.0.0.1:" + strconv.Itoa(s.Port(port)) }

// HasHosts reports whether test hosts can be added.
func (s *Stack) HasHosts() bool { return s.Testbed.Subnet.IsValid() }

// Outside returns a named port at the address where hosts reach the stack.
func (s *Stack) Outside(port string) string {
	addresses := append(s.outsideAddresses(), netip.MustParseAddr("127.0.0.1"))
	return net.JoinHostPort(addresses[0].String(), strconv.Itoa(s.Port(port)))
}

func (s *Stack) outsideAddresses() []netip.Addr {
	var addresses []netip.Addr
	if s.Advertise.IsValid() && !s.Advertise.IsLoopback() {
		addresses = append(addresses, s.Advertise)
	}
	if s.HasHosts() {
		addresses = append(addresses, s.Testbed.MachineAddress())
	}
	return addresses
}

// Server returns the API's address.
func (s *Stack) Server() string { return "http://" + s.Address("api") }

// UI returns the Temporal UI's address.
func (s *Stack) UI() string { return "http://" + s.Address("temporal-ui") }

// DatabaseURL returns that of a database in the stack's PostgreSQL.
func (s *Stack) DatabaseURL(name string) string {
	return fmt.Sprintf("postgres://slipway:%s@%s/%s?sslmode=disable", s.Token, s.Address("postgres"), name)
}

// Kubeconfig returns the path of the management cluster's kubeconfig for admin, api, worker or provider.
func (s *Stack) Kubeconfig(user string) string { return s.Path("pki", user+".kubeconfig") }

// Environment returns what a user's shell needs, as NAME=VALUE. PATH is what to put before the shell's own.
func (s *Stack) Environment() []string {
	path := slices.Compact([]string{s.Bin, filepath.Join(s.Source, "bin"), s.Path("bin")})
	return []string{
		"PATH=" + strings.Join(path, ":"),
		"SLIPWAY_SERVER=" + s.Server(), "SLIPWAY_TOKEN=" + s.Token, "SLIPWAY_DEV_DIR=" + s.Dir,
		"TEMPORAL_ADDRESS=" + s.Address("temporal"), "TEMPORAL_CLI_ADDRESS=" + s.Address("temporal"), "KUBECONFIG=" + s.Kubeconfig("admin"),
	}
}

func (s *Stack) say(format string, args ...any) { fmt.Fprintf(s.Progress, format+"\n", args...) }

func (s *Stack) write(name, content string) error {
	if err := os.MkdirAll(filepath.Dir(s.Path(name)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.Path(name), []byte(content), 0o600)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Reload reads what another process has saved of the stack.
func (s *Stack) Reload() error {
	saved, err := Open(s.Dir, s.Progress)
	*s = *saved
	return err
}
