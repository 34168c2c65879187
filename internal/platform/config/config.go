// Package config is the settings of the API and the worker, which share one file. Each setting can
// also come from a SLIPWAY_* variable or a flag, which win in that order.
package config

import (
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/model/contract"
)

// Config is every setting. The tags give each one's key, default and reference text.
type Config struct {
	Database   Database `mapstructure:"database"`
	Temporal   Temporal `mapstructure:"temporal"`
	Kubeconfig string   `mapstructure:"kubeconfig" doc:"The management cluster's kubeconfig. Default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount."`
	Namespace  string   `mapstructure:"namespace" default:"slipway-system" doc:"Slipway's own namespace in the management cluster."`
	Templates  string   `mapstructure:"templates" doc:"A folder of stack templates, which come before the built-in ones."`
	Defaults   string   `mapstructure:"defaults" doc:"A file with the installation's defaults for network, hosts, kubeletArgs, variables, addons and repair."`
	Versions   []string `mapstructure:"versions" doc:"Exact Kubernetes versions to offer, for a site whose mirror does not name its own. With any, no mirror is read."`
	Dial       Dial     `mapstructure:"dial"`
	Gateway    Gateway  `mapstructure:"gateway"`
	Log        Log      `mapstructure:"log"`
	Tracing    Tracing  `mapstructure:"tracing"`

	API  API  `mapstructure:"api" for:"api"`
	OIDC OIDC `mapstructure:"oidc" for:"api"`

	Worker    Worker             `mapstructure:"worker" for:"worker"`
	Audit     Audit              `mapstructure:"audit" for:"worker"`
	Git       Git                `mapstructure:"git" for:"worker"`
	Deadlines contract.Deadlines `mapstructure:"deadlines" for:"worker"`
}

// Database is PostgreSQL.
type Database struct {
	URL string `mapstructure:"url" doc:"A PostgreSQL connection string. For TLS, add sslmode=verify-full and sslrootcert. PGPASSWORD is honoured."`
}

// Temporal is the Temporal service.
type Temporal struct {
	Address    string `mapstructure:"address" default:"localhost:7233" doc:"The frontend's HOST:PORT."`
	Namespace  string `mapstructure:"namespace" default:"default" doc:"It must exist."`
	TaskQueue  string `mapstructure:"task-queue" default:"slipway" doc:"Waits use a second queue, of this name and -waits."`
	UI         string `mapstructure:"ui" doc:"The Temporal UI's address, for links from operations."`
	TLS        bool   `mapstructure:"tls" doc:"Connects over TLS. Any of the five settings below turns it on too."`
	CAFile     string `mapstructure:"ca-file" doc:"The authority to trust, in place of the system's."`
	ServerName string `mapstructure:"server-name" doc:"The name in the server's certificate, if it is not the address."`
	CertFile   string `mapstructure:"cert-file" doc:"A client certificate, for mTLS. It is read again for each connection."`
	KeyFile    string `mapstructure:"key-file" doc:"Its key."`
	APIKey     string `mapstructure:"api-key" doc:"An API key, as Temporal Cloud takes."`
}

// Dial limits the connections that users can make the server open.
type Dial struct {
	Allow []string `mapstructure:"allow" doc:"The ranges where imported clusters, chart repositories, backup locations, webhooks and the endpoints that cluster files name may be. Default: anywhere but loopback. Link-local is never allowed."`
}

// Gateway is the part of the API that hosts behind NAT, and kubectl, connect through.
type Gateway struct {
	URL      string `mapstructure:"url" doc:"The https:// address at which hosts and kubectl reach the API. Default: api.url, if that is one."`
	CAFile   string `mapstructure:"ca-file" doc:"The authority that they are to trust for it, in place of their system's."`
	ProxyURL string `mapstructure:"proxy-url" doc:"The http:// address at which the workers and Cluster API reach gateway.listen of any replica. Default: none, so there are no tunnels."`
	Listen   string `mapstructure:"listen" default:"127.0.0.1:8081" for:"api" doc:"Where this replica takes those connections, and the other replicas' too. So it must be an address at which they reach this one."`
	Image    string `mapstructure:"image" for:"api" doc:"Slipway's image, which an imported cluster runs to open its tunnel."`
	Tunnels  int    `mapstructure:"tunnels" default:"10000" for:"api" doc:"How many tunnels each replica holds."`
	Streams  int    `mapstructure:"streams" default:"500" for:"api" doc:"How many connections to one cluster each replica passes on for the workers and Cluster API, and how many open requests for each caller's kubectl."`
}

// HasTunnels reports whether the installation takes tunnels.
func (g Gateway) HasTunnels() bool { return g.ProxyURL != "" }

// CA returns the certificates in CAFile, if there is one, and nothing else that it may hold.
func (g Gateway) CA() ([]byte, error) {
	if g.CAFile == "" {
		return nil, nil
	}
	certificates, err := cert.CertsFromFile(g.CAFile)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(certificates...)
}

// Log is the JSON log on standard error.
type Log struct {
	Level string `mapstructure:"level" default:"info" doc:"debug, info, warn or error."`
}

// Tracing is OpenTelemetry.
type Tracing struct {
	Endpoint string `mapstructure:"endpoint" doc:"An OTLP/HTTP collector, such as http://collector:4318. Default: no tracing."`
}

// API is slipway serve.
type API struct {
	Listen         string  `mapstructure:"listen" default:"127.0.0.1:8080" doc:"Where to serve."`
	URL            string  `mapstructure:"url" doc:"The address at which hosts reach the API to fetch the agent and the snapshot of a restore. Default: the one that the request came to. Agents update themselves only if the workers have this setting too."`
	ManagementURL  string  `mapstructure:"management-url" doc:"The address at which hosts reach the management cluster's API. Default: the kubeconfig's."`
	Agents         string  `mapstructure:"agents" doc:"The folder with slipway-agent-linux-amd64 and -arm64. Default: that of the slipway binary, and for a worker, its own."`
	ControllerLogs string  `mapstructure:"controller-logs" doc:"A folder of *.log files for support bundles, where the controllers do not run as pods."`
	OperatorToken  string  `mapstructure:"operator-token" doc:"A token of at least 20 characters that has the operator's role, to make the first others with."`
	CertFile       string  `mapstructure:"cert-file" doc:"Serves TLS with this certificate, which is read again when it changes."`
	KeyFile        string  `mapstructure:"key-file" doc:"Its key."`
	Rate           float64 `mapstructure:"rate" default:"200" doc:"Requests a second that each caller may make of each replica."`
	Burst          int     `mapstructure:"burst" default:"2000" doc:"How many of them may come at once."`

	KubeconfigTTL    time.Duration `mapstructure:"kubeconfig-ttl" default:"8h" doc:"How long a kubeconfig lasts unless the caller says."`
	MaxKubeconfigTTL time.Duration `mapstructure:"max-kubeconfig-ttl" default:"168h" doc:"The longest that a caller may ask for."`
}

// OIDC lets an issuer's tokens call the API.
type OIDC struct {
	Issuer        string   `mapstructure:"issuer" doc:"The issuer's address. Default: no OIDC."`
	Audience      string   `mapstructure:"audience" doc:"The audience that tokens must have."`
	CAFile        string   `mapstructure:"ca-file" doc:"The authority to trust for the issuer, in place of the system's."`
	UsernameClaim string   `mapstructure:"username-claim" default:"email" doc:"Names the requester. sub stands in where it is missing."`
	GroupsClaim   string   `mapstructure:"groups-claim" default:"groups" doc:"Lists the caller's groups. Dots lead into a nested claim, as in realm_access.roles."`
	Roles         []string `mapstructure:"roles" doc:"Each is GROUP=ORGANIZATION:ROLE, or GROUP=operator."`
	Scopes        []string `mapstructure:"scopes" default:"openid,email,profile,offline_access" doc:"What slipway login and the console ask the issuer for. Their client ID is oidc.audience."`
	PublicSecret  string   `mapstructure:"public-secret" doc:"The client secret that some issuers, such as Google, give even to a program on people's own machines. Anyone who can reach the API can read it."`
	ClientSecret  string   `mapstructure:"client-secret" doc:"The client secret with which the console signs people in, if the issuer wants one. Default: oidc.public-secret."`
}

// Worker is slipway-worker.
type Worker struct {
	Listen              string        `mapstructure:"listen" default:"127.0.0.1:9090" doc:"Where to serve /healthz, /readyz and /metrics."`
	Concurrency         int           `mapstructure:"concurrency" default:"32" doc:"How many short activities run at once. Waits do not count."`
	Installs            int           `mapstructure:"installs" default:"32" doc:"How many clusters may install at once in each management cluster, over all workers. Give each worker the same."`
	InstallSlotTime     time.Duration `mapstructure:"install-turn" default:"2m" doc:"The longest that a cluster keeps its install slot after its manifests are applied. An install that takes longer goes on, and lets the next begin."`
	TokenTTL            time.Duration `mapstructure:"token-ttl" default:"30m" doc:"How long a bootstrap token lasts unless the request says."`
	HealthInterval      time.Duration `mapstructure:"health-interval" default:"5m" doc:"How often every cluster's health is checked."`
	SweepInterval       time.Duration `mapstructure:"sweep-interval" default:"1m" doc:"How often Slipway ends the operations of terminated workflows, and removes what deleted clusters have left."`
	VersionsInterval    time.Duration `mapstructure:"versions-interval" default:"1h" doc:"How often the mirrors are asked for their newest versions of Kubernetes."`
	AgentsInterval      time.Duration `mapstructure:"agents-interval" default:"1m" doc:"How often one more host of each cluster is told to update its agent to this version."`
	BackupsInterval     time.Duration `mapstructure:"backups-interval" default:"1m" doc:"How often Slipway starts the scheduled backups that are due."`
	MaintenanceInterval time.Duration `mapstructure:"maintenance-interval" default:"5m" doc:"How often Slipway starts the automatic patches and the renewals of certificates whose window is open."`
	Backups             int           `mapstructure:"backups" default:"4" doc:"How many backups this worker writes at once for each reason, such as a schedule or an upgrade. Each takes about 50 MB of memory."`
	FreezeAgents        bool          `mapstructure:"freeze-agents" doc:"Keeps agents from updating themselves."`
	Helm                Helm          `mapstructure:"helm"`
}

// Audit is the audit log.
type Audit struct {
	Retention time.Duration `mapstructure:"retention" default:"8760h" doc:"How long the audit log keeps each event."`
}

// Helm limits the processes that install charts.
type Helm struct {
	CPUTime     time.Duration `mapstructure:"cpu-time" default:"1m" doc:"The processor time that installing one chart may take. Waiting takes none."`
	MemoryMiB   int           `mapstructure:"memory-mib" default:"1024" doc:"The memory that installing one chart may take."`
	Concurrency int           `mapstructure:"concurrency" default:"8" doc:"How many charts each organization may install at once on this worker."`
	Processes   int           `mapstructure:"processes" default:"16" doc:"How many charts all organizations together may install at once on this worker."`
}

// Git is where clusters' repositories are.
type Git struct {
	Host   string `mapstructure:"host" default:"folder" doc:"folder, gitea (Forgejo too), github or gitlab. Workers on several machines cannot use folder."`
	Folder string `mapstructure:"folder" default:"/var/lib/slipway/git" doc:"For folder: where the bare repositories are."`
	URL    string `mapstructure:"url" doc:"The host's web address. Default: https://github.com for github, and https://gitlab.com for gitlab."`
	Owner  string `mapstructure:"owner" doc:"The organization, or the token's own user, that the repositories belong to. For gitlab, a group or a subgroup, such as platform/clusters."`
	Token  string `mapstructure:"token" doc:"It must be able to make, push to and archive the owner's repositories."`
}
