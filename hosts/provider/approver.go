package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// approver decides the certificate requests of Slipway's tokens and hosts, and ignores all others.
// It takes one at a time, so two hosts cannot both find a name or a machine ID free.
type approver struct{ provider }

// A refusal is the reason that a request is denied. The host shows it to whoever ran the join command.
type refusal string

func (r refusal) Error() string { return string(r) }

func (a approver) register(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&certificatesv1.CertificateSigningRequest{}).Complete(a)
}

func (a approver) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var csr certificatesv1.CertificateSigningRequest
	if err := a.Get(ctx, request.NamespacedName, &csr); err != nil || len(csr.Status.Conditions) > 0 {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	// The provider has no right to decide for other signers, so those requests expire unanswered.
	if csr.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName && csr.Spec.SignerName != enrolment.GatewaySigner {
		return ctrl.Result{}, nil
	}
	var err error
	switch _, isHost := enrolment.ParseUser(csr.Spec.Username); {
	case csr.Spec.Username == enrolment.TokenAccount:
		err = a.enrol(ctx, &csr, csr.Spec.Extra[enrolment.TokenGroupsExtra])
	case isHost || enrolment.IsAccount(csr.Spec.Username):
		err = a.checkRotation(ctx, &csr)
	case slices.Contains(csr.Spec.Groups, enrolment.TokenGroup):
		err = a.enrol(ctx, &csr, csr.Spec.Groups)
	default:
		return ctrl.Result{}, nil
	}
	decision := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "SlipwayHost",
	}
	if reason, refused := err.(refusal); refused { //nolint:errorlint // refusals are never wrapped
		decision.Type, decision.Message = certificatesv1.CertificateDenied, string(reason)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("decided", "requester", csr.Spec.Username, "decision", decision.Type, "reason", decision.Message)
	csr.Status.Conditions = append(csr.Status.Conditions, decision)
	return outcome(client.IgnoreNotFound(a.SubResource("approval").Update(ctx, &csr)))
}

// inspect checks that a request is for a host's client certificate and nothing more, and returns
// the identity that it asks for and its public key.
func inspect(spec certificatesv1.CertificateSigningRequestSpec) (enrolment.Identity, []byte, error) {
	var none enrolment.Identity
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return none, nil, refusal("the request is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || request.CheckSignature() != nil {
		return none, nil, refusal("the request is not signed by its key")
	}
	id, named := enrolment.ParseUser(request.Subject.CommonName)
	otherUsage := func(usage certificatesv1.KeyUsage) bool {
		return usage != certificatesv1.UsageClientAuth && usage != certificatesv1.UsageDigitalSignature &&
			usage != certificatesv1.UsageKeyEncipherment
	}
	switch {
	case slices.ContainsFunc(spec.Usages, otherUsage):
		return none, nil, refusal("a host's certificate is for client authentication only")
	case spec.ExpirationSeconds == nil || time.Duration(*spec.ExpirationSeconds)*time.Second > enrolment.CertificateLifetime:
		return none, nil, refusal("a host's certificate lasts a year at most")
	case len(request.Subject.Names) != 1 || len(request.Extensions) > 0:
		return none, nil, refusal("a host's certificate has a common name, and no groups, other names or extensions")
	case !named || len(validation.IsDNS1123Subdomain(id.Name)) > 0 || len(id.Name) > validation.DNS1123LabelMaxLength:
		return none, nil, refusal("the common name is not that of a host")
	}
	return id, request.RawSubjectPublicKeyInfo, nil
}

func (a approver) checkRotation(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	id, _, err := inspect(csr.Spec)
	if err != nil {
		return err
	}
	if csr.Spec.Username != id.User() && csr.Spec.Username != id.Account() {
		return refusal("a host can renew only its own certificate")
	}
	var existing hosts.SlipwayHost
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &existing); client.IgnoreNotFound(err) != nil {
		return err
	}
	if existing.Spec.EnrolmentID != id.ID {
		return refusal("this host has been removed")
	}
	return nil
}

// enrol makes the SlipwayHost that a token's request asks for.
func (a approver) enrol(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, groups []string) error {
	id, key, err := inspect(csr.Spec)
	if err != nil {
		return err
	}
	scope, scoped := enrolment.ScopeOf(groups)
	machineID := csr.Annotations[enrolment.MachineIDAnnotation]
	switch {
	case !scoped || id.Namespace != scope.Namespace:
		return refusal("the token is for another cluster")
	case id.ID != enrolment.IDFor(key):
		return refusal("the enrolment ID is not that of the request's key")
	case machineID == "" || len(machineID) > 64:
		return refusal("the request names no machine ID")
	}
	spec := hosts.HostSpec{EnrolmentID: id.ID, MachineID: machineID}
	if asked := csr.Annotations[enrolment.LabelsAnnotation]; asked != "" && scope.IsPool() {
		if spec.Labels, err = labels.ConvertSelectorToLabelsMap(asked); err != nil || len(spec.Labels) > enrolment.MaxLabels {
			return refusal(fmt.Sprintf("the labels must be up to %d of KEY=VALUE, with commas between them", enrolment.MaxLabels))
		}
	}
	return a.addHost(ctx, scope, id.Name, spec)
}

// addHost makes a SlipwayHost unless it is there. spec says who the host is, and the rest comes from the scope's policy.
func (p provider) addHost(ctx context.Context, scope enrolment.Scope, name string, spec hosts.HostSpec) error {
	var policy hosts.SlipwayHostPolicy
	if err := p.live.Get(ctx, client.ObjectKey{Namespace: scope.Namespace, Name: scope.Cluster}, &policy); apierrors.IsNotFound(err) {
		return refusal("the cluster " + scope.Cluster + " takes no hosts; it may have been deleted")
	} else if err != nil {
		return err
	}

	spec.ClusterName, spec.Role, spec.MarkNamespace, spec.Settings = scope.Cluster, scope.Role, p.namespace, policy.Spec
	wanted := &hosts.SlipwayHost{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: scope.Namespace, Name: name, Finalizers: []string{finalizer},
			Labels: labels.Merge(policy.Labels, labels.Set{clusterv1.ClusterNameLabel: scope.Cluster, hosts.RoleLabel: scope.Role}),
		},
		Spec: spec,
	}

	var others hosts.SlipwayHostList
	if err := p.live.List(ctx, &others, client.InNamespace(scope.Namespace)); err != nil {
		return err
	}
	if enrolled, err := compare(wanted, others.Items); enrolled || err != nil {
		return err
	}
	err := p.Create(ctx, wanted)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return refusal("the cluster " + scope.Cluster + " is being deleted")
	}
	return err
}

// compare reports whether the host has enrolled already, and refuses one that clashes with another.
func compare(wanted *hosts.SlipwayHost, others []hosts.SlipwayHost) (bool, error) {
	for _, other := range others {
		remove := "If it is this host, installed again, run: " + enrolment.ScopeOfHost(other).RemoveHint(other.Name, true)
		switch same := other.Spec.EnrolmentID == wanted.Spec.EnrolmentID; {
		case same && other.Name == wanted.Name && other.Spec.ClusterName == wanted.Spec.ClusterName && other.Spec.Role == wanted.Spec.Role:
			return true, nil
		case same:
			return false, refusal(fmt.Sprintf("this key is enrolled already, as %s with the role %s", other.Name, other.Spec.Role))
		case other.Name == wanted.Name:
			return false,
				refusal(fmt.Sprintf("another machine has enrolled as %s. "+
					"Give this one a name of its own with hostnamectl set-hostname, and join again. %s", other.Name, remove))
		case other.Spec.MachineID == wanted.Spec.MachineID:
			return false, refusal(fmt.Sprintf("%s has enrolled with the same machine ID, as clones do. "+
				"Run `rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup` here, and join again. %s",
				other.Name, remove))
		}
	}
	return false, nil
}
