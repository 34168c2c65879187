package enrolment

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/cert"
)

// A Refusal is the reason that a request is denied. The host shows it to whoever ran the join command.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// InspectRequest checks that a request is for a host's client certificate and nothing more, and returns
// the identity that it asks for and its public key.
func InspectRequest(spec certificatesv1.CertificateSigningRequestSpec) (Identity, []byte, error) {
	var none Identity
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return none, nil, Refusal("the request is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || request.CheckSignature() != nil {
		return none, nil, Refusal("the request is not signed by its key")
	}
	id, named := ParseUser(request.Subject.CommonName)
	otherUsage := func(usage certificatesv1.KeyUsage) bool {
		return usage != certificatesv1.UsageClientAuth && usage != certificatesv1.UsageDigitalSignature &&
			usage != certificatesv1.UsageKeyEncipherment
	}
	switch {
	case slices.ContainsFunc(spec.Usages, otherUsage):
		return none, nil, Refusal("a host's certificate is for client authentication only")
	case spec.ExpirationSeconds == nil || time.Duration(*spec.ExpirationSeconds)*time.Second > CertificateLifetime:
		return none, nil, Refusal("a host's certificate lasts a year at most")
	case len(request.Subject.Names) != 1 || len(request.Extensions) > 0:
		return none, nil, Refusal("a host's certificate has a common name, and no groups, other names or extensions")
	case !named || len(validation.IsDNS1123Subdomain(id.Name)) > 0 || len(id.Name) > validation.DNS1123LabelMaxLength:
		return none, nil, Refusal("the common name is not that of a host")
	}
	return id, request.RawSubjectPublicKeyInfo, nil
}

// NewRequest returns a host's request for a certificate, in PEM.
func NewRequest(id Identity, key []byte) ([]byte, error) {
	signer, _, err := ParseKey(key)
	if err != nil {
		return nil, err
	}
	return cert.MakeCSR(signer, &pkix.Name{CommonName: id.User()}, nil, nil)
}

// RequestSpec returns what asks a signer for a host's certificate.
func RequestSpec(request []byte, signer string) certificatesv1.CertificateSigningRequestSpec {
	return certificatesv1.CertificateSigningRequestSpec{
		Request: request, SignerName: signer, ExpirationSeconds: new(int32(CertificateLifetime / time.Second)),
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
	}
}
