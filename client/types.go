package client

import (
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
)

// Spec is a cluster file, and the rest are its parts. docs/reference/cluster-file.md describes each field.
type (
	Spec           = cluster.Spec
	ControlPlane   = cluster.ControlPlane
	Pool           = cluster.Pool
	Taint          = cluster.Taint
	Network        = cluster.Network
	HostSettings   = cluster.Hosts
	Registry       = cluster.Registry
	Proxy          = cluster.Proxy
	User           = cluster.User
	Preflight      = cluster.Preflight
	Addon          = cluster.Addon
	Chart          = cluster.Chart
	OIDC           = cluster.OIDC
	OIDCBinding    = cluster.OIDCBinding
	Repair         = cluster.Repair
	BackupSettings = cluster.Backup
	Maintenance    = cluster.Maintenance
	Patch          = cluster.Patch
	PatchTarget    = cluster.PatchTarget
	ExternalEtcd   = cluster.ExternalEtcd
	SecretRef      = cluster.SecretRef
	// A Value is a variable's. Text and Number make one, and json.Unmarshal makes any.
	Value = cluster.Value
)

// Cluster and the rest are what the API answers with. The server's /openapi.json describes each field.
type (
	Cluster      = resource.Cluster
	Status       = cluster.Status
	Health       = resource.Health
	ClusterAddon = resource.ClusterAddon
	HealthState  = resource.HealthState
	Operation    = resource.Operation
	State        = resource.State
	Step         = resource.Step
	Plan         = resource.Plan
	PlanStep     = resource.PlanStep
	Action       = resource.Action
	DeletePlan   = resource.DeletePlan
	Diagnosis    = resource.Diagnosis
	Part         = resource.Part
	Event        = resource.Event
	Error        = resource.Error
	Problem      = document.Problem

	Import                = resource.Import
	Hosts                 = resource.Hosts
	Role                  = resource.Role
	Host                  = resource.Host
	Check                 = resource.Check
	BootstrapTokenRequest = resource.BootstrapTokenRequest
	JoinCommand           = resource.JoinCommand
	PoolHost              = resource.PoolHost
	Hardware              = resource.Hardware
	PoolJoinRequest       = resource.PoolJoinRequest
	LabelChange           = resource.LabelChange

	BackupLocation = resource.BackupLocation
	Backup         = resource.Backup
	Backups        = resource.Backups
	BackupReason   = resource.BackupReason
	BackupRequest  = resource.BackupRequest
	BackupStatus   = resource.BackupStatus
	BackupState    = resource.BackupState
	RestoreRequest = resource.RestoreRequest
	RestorePlan    = resource.RestorePlan

	Fleet         = resource.Fleet
	FleetVersion  = resource.FleetVersion
	Freeze        = resource.Freeze
	RolloutSpec   = resource.RolloutSpec
	AddonVersion  = resource.AddonVersion
	WaveSpec      = resource.WaveSpec
	Rollout       = resource.Rollout
	RolloutState  = resource.RolloutState
	Wave          = resource.Wave
	WaveState     = resource.WaveState
	Member        = resource.Member
	MemberState   = resource.MemberState
	MemberCounts  = resource.MemberCounts
	Overtaken     = resource.Overtaken
	Edit          = document.Edit
	AuditEvent    = resource.AuditEvent
	EventType     = resource.EventType
	Webhook       = resource.Webhook
	SavedWebhook  = resource.SavedWebhook
	Delivery      = resource.Delivery
	DeliveryState = resource.DeliveryState

	ManagementCluster = resource.ManagementCluster
	ManagementState   = resource.ManagementState
	Registration      = resource.Registration
	Drain             = resource.Drain
	Adoption          = resource.Adoption
	AdoptionPlan      = resource.AdoptionPlan

	Organization   = resource.Organization
	AddressPool    = cluster.AddressPool
	Caller         = resource.Caller
	LoginSettings  = resource.LoginSettings
	SignInLink     = resource.SignInLink
	Access         = resource.Access
	Token          = resource.Token
	NewToken       = resource.NewToken
	IssuedToken    = resource.IssuedToken
	CloudAccount   = resource.CloudAccount
	Account        = cluster.Account
	Identity       = cluster.Identity
	Secret         = resource.Secret
	Template       = resource.Template
	Variable       = resource.Variable
	Releases       = cluster.Releases
	Defaults       = cluster.Defaults
	TemplateSource = catalog.Template
	Versions       = resource.Versions
	MinorVersion   = resource.MinorVersion
	Support        = kubeversion.Support
)

// The statuses of a cluster.
const (
	StatusPending        = cluster.Pending
	StatusBootstrapping  = cluster.Bootstrapping
	StatusBootstrapped   = cluster.Bootstrapped
	StatusInstalling     = cluster.Installing
	StatusRunning        = cluster.Running
	StatusUpdating       = cluster.Updating
	StatusDeleting       = cluster.Deleting
	StatusDeleted        = cluster.Deleted
	StatusBootstrapError = cluster.BootstrapError
	StatusInstallError   = cluster.InstallError
	StatusUpdateError    = cluster.UpdateError
	StatusDeleteError    = cluster.DeleteError
)

// The states of an operation.
const (
	Queued    = resource.Queued
	Running   = resource.Running
	Succeeded = resource.Succeeded
	Failed    = resource.Failed
	Cancelled = resource.Cancelled
	Refused   = resource.Refused
)

// The states of a rollout.
const (
	RolloutPlanned    = resource.Planned
	RolloutRunning    = resource.RolloutRunning
	RolloutPaused     = resource.Paused
	RolloutHalted     = resource.Halted
	RolloutCancelling = resource.Cancelling
	RolloutCancelled  = resource.RolloutCancelled
	RolloutSucceeded  = resource.RolloutSucceeded
)

// The actions of a plan.
const (
	ActionCreate = resource.Create
	ActionUpdate = resource.Update
	ActionResume = resource.Resume
	ActionWait   = resource.Wait
	ActionNone   = resource.None
)

// Where a version of Kubernetes is in its life.
const (
	Supported     = kubeversion.Supported
	SupportEnding = kubeversion.Ending
	SupportEnded  = kubeversion.Ended
)

// The roles.
const (
	Viewer   = resource.Viewer
	Editor   = resource.Editor
	Admin    = resource.Admin
	Operator = resource.Operator
)

// Text returns a variable's value that is text.
func Text(text string) Value { return cluster.Text(text) }

// Number returns a variable's value that is a whole number.
func Number(number int) Value { return cluster.Number(number) }

// ParseSpec reads a cluster file in YAML or JSON. Its error names every field that is wrong, as far
// as that can be told without the template.
func ParseSpec(data []byte) (Spec, error) {
	spec, problems := document.Decode[Spec](data)
	problems.Merge(cluster.Validate(spec))
	return spec, problems.Err()
}

// The states of a cluster's backups.
const (
	BackupsOK     = resource.BackupsOK
	BackupFailed  = resource.BackupFailed
	BackupOverdue = resource.BackupOverdue
	NoBackup      = resource.NoBackup
)

// LatestBackup can stand for a backup's ID in a RestoreRequest.
const LatestBackup = resource.LatestBackup

// The states of a management cluster.
const (
	ManagementUp   = resource.ManagementUp
	ManagementSlow = resource.ManagementSlow
	ManagementDown = resource.ManagementDown
)
