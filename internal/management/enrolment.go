package management

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/ownership"
)

// requestedKey is the annotation by which, of two tokens for one role, the later one stays.
const requestedKey = "slipway.dev/requested"

// A Token lets hosts enrol for one role.
type Token struct {
	Value   string
	Expires time.Time
}

// A TokenRequest asks for a role's token. Making the same request again changes nothing.
type TokenRequest struct {
	Role      string
	Operation string
	Requested time.Time
	Expires   time.Time
	// Keep leaves a live token in place, and the other two let its expiry move to Expires.
	Keep, Extend, Shorten bool
}

// Enrolment has the bootstrap tokens with which hosts enrol.
type Enrolment struct{ conn }

// tokenSecrets returns the cluster's tokens, the latest request's last.
func (m Enrolment) tokenSecrets(ctx context.Context, ref ownership.Ref) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := m.kube.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem),
		client.MatchingLabels(ref.OwnerLabels()), client.HasLabels{hosts.RoleLabel})
	slices.SortFunc(list.Items, func(a, b corev1.Secret) int {
		return cmp.Or(strings.Compare(a.Annotations[requestedKey], b.Annotations[requestedKey]), strings.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

func tokenOf(s corev1.Secret) Token {
	expires, _ := time.Parse(time.RFC3339, string(s.Data[bootstrapapi.BootstrapTokenExpirationKey]))
	return Token{
		Value:   string(s.Data[bootstrapapi.BootstrapTokenIDKey]) + "." + string(s.Data[bootstrapapi.BootstrapTokenSecretKey]),
		Expires: expires,
	}
}

// Tokens returns the live token of each role that has one.
func (m Enrolment) Tokens(ctx context.Context, ref ownership.Ref) (map[string]Token, error) {
	secrets, err := m.tokenSecrets(ctx, ref)
	tokens := map[string]Token{}
	for _, s := range secrets {
		if token := tokenOf(s); time.Now().Before(token.Expires) {
			tokens[s.Labels[hosts.RoleLabel]] = token
		}
	}
	return tokens, err
}

// GroupsOf returns the groups of a live token of Slipway's, as the API server would where it takes bootstrap tokens.
// For any other text it returns none.
func (m Enrolment) GroupsOf(ctx context.Context, token string) ([]string, error) {
	if !bootstraputil.IsValidBootstrapToken(token) {
		return nil, nil
	}
	var secret corev1.Secret
	id, _, _ := strings.Cut(token, ".")
	err := m.kube.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: bootstraputil.BootstrapTokenSecretName(id)}, &secret)
	stored, groups := tokenOf(secret), strings.Split(string(secret.Data[bootstrapapi.BootstrapTokenExtraGroupsKey]), ",")
	if err != nil || subtle.ConstantTimeCompare([]byte(token), []byte(stored.Value)) != 1 || time.Now().After(stored.Expires) ||
		!slices.Contains(groups, enrolment.TokenGroup) {
		return nil, client.IgnoreNotFound(err)
	}
	return groups, nil
}

// IssueToken gives a role a token, revokes its earlier ones, and returns the expiry.
func (m Enrolment) IssueToken(ctx context.Context, ref ownership.Ref, request TokenRequest) (time.Time, error) {
	ofRole := func() ([]corev1.Secret, error) {
		secrets, err := m.tokenSecrets(ctx, ref)
		return slices.DeleteFunc(secrets, func(s corev1.Secret) bool { return s.Labels[hosts.RoleLabel] != request.Role }), err
	}
	secrets, err := ofRole()
	if err != nil {
		return time.Time{}, err
	}
	if last := len(secrets) - 1; request.Keep && last >= 0 && time.Now().Before(tokenOf(secrets[last]).Expires) {
		if request.Shorten || request.Extend && request.Expires.After(tokenOf(secrets[last]).Expires) {
			secrets[last].Data[bootstrapapi.BootstrapTokenExpirationKey] = []byte(request.Expires.UTC().Format(time.RFC3339))
			err = m.kube.Update(ctx, &secrets[last])
		}
	} else if err = m.createToken(ctx, ref, request); err == nil {
		secrets, err = ofRole()
	}
	if err != nil || len(secrets) == 0 {
		return request.Expires, err
	}
	return tokenOf(secrets[len(secrets)-1]).Expires, m.deleteSecrets(ctx, secrets[:len(secrets)-1])
}

// createToken derives the token's public ID from the request, so that a second attempt finds the
// first one's token.
func (m Enrolment) createToken(ctx context.Context, ref ownership.Ref, request TokenRequest) error {
	random, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return err
	}
	_, secretPart, _ := strings.Cut(random, ".")
	for collision := 0; ; collision++ {
		sum := sha256.Sum256([]byte(ref.ID + request.Operation + request.Role + strconv.Itoa(collision)))
		id := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:]))[:bootstrapapi.BootstrapTokenIDBytes]
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: bootstraputil.BootstrapTokenSecretName(id),
				Labels:      map[string]string{ownership.ClusterIDLabel: ref.ID, hosts.RoleLabel: request.Role},
				Annotations: map[string]string{requestedKey: fmt.Sprintf("%020d", request.Requested.UnixNano())},
			},
			Type: bootstrapapi.SecretTypeBootstrapToken,
			StringData: map[string]string{
				bootstrapapi.BootstrapTokenIDKey:               id,
				bootstrapapi.BootstrapTokenSecretKey:           secretPart,
				bootstrapapi.BootstrapTokenExpirationKey:       request.Expires.UTC().Format(time.RFC3339),
				bootstrapapi.BootstrapTokenUsageAuthentication: "true",
				bootstrapapi.BootstrapTokenExtraGroupsKey:      enrolment.TokenGroup + "," + ref.Scope(request.Role).Group(),
			},
		}
		if err := m.kube.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
			return err
		}
		var existing corev1.Secret
		if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), &existing); err != nil || ref.Owns(&existing) {
			return err
		}
	}
}

// RevokeTokens deletes the cluster's tokens, but for those of the roles to keep.
func (m Enrolment) RevokeTokens(ctx context.Context, ref ownership.Ref, keep ...string) error {
	secrets, err := m.tokenSecrets(ctx, ref)
	secrets = slices.DeleteFunc(secrets, func(s corev1.Secret) bool { return slices.Contains(keep, s.Labels[hosts.RoleLabel]) })
	return errors.Join(err, m.deleteSecrets(ctx, secrets))
}

func (m Enrolment) deleteSecrets(ctx context.Context, secrets []corev1.Secret) error {
	var errs []error
	for _, s := range secrets {
		errs = append(errs, client.IgnoreNotFound(m.kube.Delete(ctx, &s)))
	}
	return errors.Join(errs...)
}

// IsOpen reports whether hosts can enrol for the cluster.
func (m Enrolment) IsOpen(ctx context.Context, ref ownership.Ref) (bool, error) {
	err := m.kube.Get(ctx, ref.Key(), &hosts.SlipwayHostPolicy{})
	return err == nil, ignoreAbsent(err)
}

// Stop revokes the cluster's tokens, and has the provider refuse requests already made with them.
func (m Enrolment) Stop(ctx context.Context, ref ownership.Ref) error {
	if err := m.RevokeTokens(ctx, ref); err != nil {
		return err
	}
	if namespace, err := namespaceOf(ctx, m.kube, ref); namespace == nil {
		return err
	}
	return ignoreAbsent(m.kube.Delete(ctx,
		&hosts.SlipwayHostPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace(), Name: ref.Name}}))
}
