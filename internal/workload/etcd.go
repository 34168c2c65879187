package workload

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/proxy"

	"github.com/slipway/slipway/internal/model/backup"
)

const (
	etcdPort = 2379
	// snapshotWindow is how much of a snapshot may be on its way at once. It bounds memory, and over a slow link, speed.
	snapshotWindow = 8 << 20
	// memberTimeout is how long a member gets to show that it has the latest data, before the next is tried.
	memberTimeout = 10 * time.Second
)

// A Snapshot is a stream of what etcdctl snapshot save would write. It ends in an error unless all of it has come. Close it after use.
type Snapshot struct {
	// Revision is etcd's, from just before.
	Revision int64

	connection *grpc.ClientConn
	stream     etcdserverpb.Maintenance_SnapshotClient
	unread     []byte
	digest     hash.Hash
	whole      bool
}

// Snapshot begins one, by a port-forward to a member of etcd that has a quorum behind it.
func (c *Cluster) Snapshot(ctx context.Context, authorities backup.Authorities) (*Snapshot, error) {
	secure, err := etcdClientTLS(authorities)
	if err != nil {
		return nil, fmt.Errorf("etcd's certificate authority: %w", err)
	}
	bounded, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	pods, err := c.CoreV1().Pods(metav1.NamespaceSystem).List(bounded,
		metav1.ListOptions{LabelSelector: "tier=control-plane,component=etcd"})
	if err != nil {
		return nil, err
	}
	isReady := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	err = errors.New("the cluster shows no pod of etcd")
	for _, ready := range []bool{true, false} {
		for _, pod := range pods.Items {
			if isReady(pod) != ready {
				continue
			}
			var snapshot *Snapshot
			if snapshot, err = c.snapshotOf(ctx, pod.Name, secure); err == nil {
				return snapshot, nil
			}
			err = fmt.Errorf("%s: %w", pod.Name, err)
		}
	}
	return nil, err
}

func (c *Cluster) snapshotOf(ctx context.Context, pod string, secure *tls.Config) (_ *Snapshot, err error) {
	dialer, err := proxy.NewDialer(proxy.Proxy{
		Kind: "pods", Namespace: metav1.NamespaceSystem, KubeConfig: rest.CopyConfig(c.REST), Port: etcdPort,
	})
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, pod string) (net.Conn, error) {
		connection, err := dialer.DialContextWithAddr(ctx, pod)
		if err != nil {
			return nil, err
		}
		// The dialer gives the connection the dial's deadline, which would end a snapshot after 20 seconds.
		return connection, connection.SetDeadline(time.Time{})
	}
	s := &Snapshot{digest: sha256.New()}
	s.connection, err = grpc.NewClient("passthrough:///"+pod,
		grpc.WithContextDialer(dial), grpc.WithTransportCredentials(credentials.NewTLS(secure)),
		grpc.WithInitialWindowSize(snapshotWindow), grpc.WithInitialConnWindowSize(snapshotWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}))
	if err != nil {
		return nil, err
	}
	// A read goes through the quorum, so the snapshot has every write that came before it.
	bounded, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	read, err := etcdserverpb.NewKVClient(s.connection).Range(bounded, &etcdserverpb.RangeRequest{Key: []byte("health")})
	if s.Revision = read.GetHeader().GetRevision(); err == nil {
		s.stream, err = etcdserverpb.NewMaintenanceClient(s.connection).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Read implements io.Reader. The last message has the SHA-256 of those before it, and is part of the file.
func (s *Snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		message, err := s.stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && s.whole:
			return 0, io.EOF
		case errors.Is(err, io.EOF):
			return 0, errors.New("etcd's snapshot does not match its own checksum")
		case err != nil:
			return 0, fmt.Errorf("etcd's snapshot broke off: %v", err) //nolint:errorlint // no reader may take it for the end
		}
		s.unread = message.GetBlob()
		s.whole = len(s.unread) == sha256.Size && bytes.Equal(s.unread, s.digest.Sum(nil))
		s.digest.Write(s.unread)
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// Close ends the port-forward.
func (s *Snapshot) Close() error { return s.connection.Close() }

// etcdClientTLS signs a certificate for one connection. It allows for hosts' clocks that are off.
func etcdClientTLS(authorities backup.Authorities) (*tls.Config, error) {
	authority, err := tls.X509KeyPair(authorities["etcd/ca.crt"], authorities["etcd/ca.key"])
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "slipway-backup"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, authority.Leaf, key.Public(), authority.PrivateKey)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authorities["etcd/ca.crt"])
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}},
		RootCAs:      roots, ServerName: "localhost", MinVersion: tls.VersionTLS12,
	}, err
}
