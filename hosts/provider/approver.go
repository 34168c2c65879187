package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management/enrol"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// approver decides the certificate requests of Slipway's tokens and hosts, and ignores all others.
// It takes one at a time, so two hosts cannot both find a name or a machine ID free.
type approver struct{ provider }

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
		err = a.admit(ctx, &csr, csr.Spec.Extra[enrolment.TokenGroupsExtra])
	case isHost || enrolment.IsAccount(csr.Spec.Username):
		err = a.checkRotation(ctx, &csr)
	case slices.Contains(csr.Spec.Groups, enrolment.TokenGroup):
		err = a.admit(ctx, &csr, csr.Spec.Groups)
	default:
		return ctrl.Result{}, nil
	}
	if errors.Is(err, enrol.ErrMoving) {
		err = enrolment.Refusal(err.Error())
	}
	decision := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "SlipwayHost",
	}
	if reason, refused := err.(enrolment.Refusal); refused { //nolint:errorlint // refusals are never wrapped
		decision.Type, decision.Message = certificatesv1.CertificateDenied, string(reason)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("decided", "requester", csr.Spec.Username, "decision", decision.Type, "reason", decision.Message)
	csr.Status.Conditions = append(csr.Status.Conditions, decision)
	return outcome(client.IgnoreNotFound(a.SubResource("approval").Update(ctx, &csr)))
}

func (a approver) checkRotation(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) error {
	id, _, err := enrolment.InspectRequest(csr.Spec)
	if err != nil {
		return err
	}
	if csr.Spec.Username != id.User() && csr.Spec.Username != id.Account() {
		return enrolment.Refusal("a host can renew only its own certificate")
	}
	var existing hosts.SlipwayHost
	if err := a.live.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &existing); client.IgnoreNotFound(err) != nil {
		return err
	}
	if existing.Spec.EnrolmentID != id.ID {
		return enrolment.Refusal("this host has been removed")
	}
	return nil
}

// returns reports whether a request is that of a host that has enrolled, with the key that it has now. One that was off while
// its cluster moved here needs a new certificate.
func (a approver) returns(ctx context.Context, scope enrolment.Scope, id enrolment.Identity, key []byte) bool {
	var h hosts.SlipwayHost
	return a.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &h) == nil && h.Spec.EnrolmentID == id.ID &&
		enrolment.ScopeOfHost(h) == scope && enrolment.KeyID(h) == enrolment.IDFor(key)
}

// admit makes the SlipwayHost that a token's request asks for.
func (a approver) admit(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, groups []string) error {
	id, key, err := enrolment.InspectRequest(csr.Spec)
	if err != nil {
		return err
	}
	scope, scoped := enrolment.ScopeOf(groups)
	machineID := csr.Annotations[enrolment.MachineIDAnnotation]
	switch {
	case !scoped || id.Namespace != scope.Namespace:
		return enrolment.Refusal("the token is for another cluster")
	case a.returns(ctx, scope, id, key):
		return nil
	case id.ID != enrolment.IDFor(key):
		return enrolment.Refusal("the enrolment ID is not that of the request's key")
	case machineID == "" || len(machineID) > 64:
		return enrolment.Refusal("the request names no machine ID")
	}
	spec := hosts.HostSpec{EnrolmentID: id.ID, MachineID: machineID, MarkNamespace: a.namespace}
	if asked := csr.Annotations[enrolment.LabelsAnnotation]; asked != "" && scope.IsPool() {
		if spec.Labels, err = labels.ConvertSelectorToLabelsMap(asked); err != nil || len(spec.Labels) > enrolment.MaxLabels {
			return enrolment.Refusal(fmt.Sprintf("the labels must be up to %d of KEY=VALUE, with commas between them", enrolment.MaxLabels))
		}
	}
	return enrol.AddHost(ctx, a.live, a, scope, id.Name, spec)
}
