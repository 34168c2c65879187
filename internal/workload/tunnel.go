package workload

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/ownership"
)

// TunnelSettings are what slipway tunnel is given, as JSON, in the variable SLIPWAY_TUNNEL.
type TunnelSettings struct {
	URL       string `json:"url"`
	CA        string `json:"ca,omitempty"`
	ClusterID string `json:"clusterID"`
	Token     string `json:"token"`
}

//go:embed tunnel.yaml
var tunnelManifest string

// TunnelManifest returns what makes a cluster connect to the gateway. Its account is the one that CreateOwnAccount would
// make, so RemoveAccounts removes all of it.
func TunnelManifest(settings TunnelSettings, image string) ([]byte, error) {
	encoded, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = template.Must(template.New("").Parse(tunnelManifest)).Execute(&out, struct{ Account, Tunnel, Label, ID, Image, Settings string }{
		meta(settings.ClusterID, ownAccount).Name, meta(settings.ClusterID, "tunnel").Name, ownership.ClusterIDLabel, settings.ClusterID,
		image, string(encoded),
	})
	return out.Bytes(), err
}

// setOwnerOfTunnel has garbage collection take the tunnel's pods, which carry the very requests that remove them.
func (c *Cluster) setOwnerOfTunnel(ctx context.Context, clusterID string, owners []metav1.OwnerReference) error {
	encoded, err := json.Marshal(owners)
	if err != nil || !c.Tunnelled {
		return err
	}
	_, err = c.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, meta(clusterID, "tunnel").Name, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"ownerReferences": %s}}`, encoded), metav1.PatchOptions{})
	return client.IgnoreNotFound(err)
}
