package standin

import (
	"context"
	"crypto/sha256"
	"hash/fnv"
	"io"
	"net/http"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/test/bufconn"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// A ConfigMap of one of these names, in the namespace default, spoils the snapshots of a cluster.
const (
	// SlowSnapshots has each take longer than gRPC gives a connection to open, and last until the ConfigMap is gone.
	SlowSnapshots = "slow-snapshots"
	// TornSnapshots has each end without its checksum.
	TornSnapshots = "torn-snapshots"
)

const trailerSize = sha256.Size

// etcd answers what Cluster API and a backup ask of a member. Its snapshot is the cluster's objects, in JSON.
type etcd struct {
	etcdserverpb.UnimplementedKVServer
	etcdserverpb.UnimplementedClusterServer
	etcdserverpb.UnimplementedMaintenanceServer

	cluster *Cluster
	node    string
}

// forward serves a port-forward to any port of a pod as etcd. It speaks only SPDY, to which clients fall back.
func (c *Cluster) forward(w http.ResponseWriter, r *http.Request, pod string) {
	c.mu.Lock()
	secure := c.etcd
	c.mu.Unlock()
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	member := &etcd{cluster: c, node: strings.TrimPrefix(pod, "etcd-")}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(secure)),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}))
	etcdserverpb.RegisterKVServer(server, member)
	etcdserverpb.RegisterClusterServer(server, member)
	etcdserverpb.RegisterMaintenanceServer(server, member)
	listener := bufconn.Listen(1 << 16)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
			return nil
		}
		inner, err := listener.Dial()
		if err == nil {
			go func() { _, _ = io.Copy(inner, stream) }()
			go func() {
				<-replied
				_, _ = io.Copy(stream, inner)
				_ = stream.Reset()
			}()
		}
		return err
	})
	if connection != nil {
		defer connection.Close()
		<-connection.CloseChan()
	}
}

func memberID(node string) uint64 {
	id := fnv.New64()
	_, _ = id.Write([]byte(node))
	return id.Sum64()
}

func (e *etcd) header() *etcdserverpb.ResponseHeader {
	e.cluster.mu.Lock()
	defer e.cluster.mu.Unlock()
	return &etcdserverpb.ResponseHeader{ClusterId: 1, MemberId: memberID(e.node), Revision: int64(len(e.cluster.log))}
}

func (e *etcd) Range(context.Context, *etcdserverpb.RangeRequest) (*etcdserverpb.RangeResponse, error) {
	return &etcdserverpb.RangeResponse{Header: e.header()}, nil
}

func (e *etcd) Status(context.Context, *etcdserverpb.StatusRequest) (*etcdserverpb.StatusResponse, error) {
	return &etcdserverpb.StatusResponse{Header: e.header(), Leader: memberID(e.node)}, nil
}

func (e *etcd) Alarm(context.Context, *etcdserverpb.AlarmRequest) (*etcdserverpb.AlarmResponse, error) {
	return &etcdserverpb.AlarmResponse{Header: e.header()}, nil
}

// MemberList has the one member, since no simulated control plane has more.
func (e *etcd) MemberList(context.Context, *etcdserverpb.MemberListRequest) (*etcdserverpb.MemberListResponse, error) {
	return &etcdserverpb.MemberListResponse{Header: e.header(), Members: []*etcdserverpb.Member{{ID: memberID(e.node), Name: e.node}}}, nil
}

func (e *etcd) Snapshot(_ *etcdserverpb.SnapshotRequest, stream etcdserverpb.Maintenance_SnapshotServer) error {
	data, err := e.cluster.dump()
	if err == nil {
		err = stream.Send(&etcdserverpb.SnapshotResponse{Blob: data})
	}
	if err != nil || e.has(TornSnapshots) {
		return err
	}
	for pause := 25 * time.Second; e.has(SlowSnapshots) && stream.Context().Err() == nil; pause = 100 * time.Millisecond {
		time.Sleep(pause)
	}
	sum := sha256.Sum256(data)
	return stream.Send(&etcdserverpb.SnapshotResponse{Blob: sum[:]})
}

func (e *etcd) has(configMap string) bool {
	e.cluster.mu.Lock()
	defer e.cluster.mu.Unlock()
	return e.cluster.objects[keyOf("ConfigMap", metav1.NamespaceDefault, configMap)] != nil
}
