package node

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

const (
	etcdManifest = manifestsDir + "/etcd.yaml"
	etcdPKI      = pkiDir + "etcd/"
)

// LeaveEtcd removes this host's member from etcd, while that still runs and can vote for it. It fails
// if the host may not be wiped yet: with one of two members gone, etcd can never remove it, and stops for good.
func (n Node) LeaveEtcd(ctx context.Context, traces Traces) error {
	if !exists(etcdManifest) {
		return nil
	}
	e, err := ownEtcd()
	if err == nil {
		err = e.leave(ctx)
	}
	// A member that never ran is at most a learner, which has no vote. Cluster API has removed one that joined long ago.
	if errors.Is(err, errNoEtcd) && (!traces.JoinsEtcd || !exists(etcdData)) {
		return nil
	} else if err != nil {
		return fmt.Errorf("etcd may still count this host as a member: %w", err)
	}
	return nil
}

var errNoEtcd = errors.New("no member of etcd answers")

// An etcdCluster is reached through etcd's JSON gateway, which spares every host etcd's client.
type etcdCluster struct {
	client *http.Client
	// peerURL is this host's. endpoints has its own member, and then those that it joined.
	peerURL   string
	endpoints []string
}

type etcdMember struct {
	ID         string   `json:"ID,omitempty"`
	PeerURLs   []string `json:"peerURLs,omitempty"`
	ClientURLs []string `json:"clientURLs,omitempty"`
}

// ownEtcd reads the addresses from the command line of this host's member.
func ownEtcd() (etcdCluster, error) {
	pod, err := readPod(etcdManifest)
	if err != nil {
		return etcdCluster{}, err
	}
	pair, pairErr := tls.LoadX509KeyPair(etcdPKI+"healthcheck-client.crt", etcdPKI+"healthcheck-client.key")
	authority, err := cert.NewPool(etcdPKI + "ca.crt")
	if err := errors.Join(pairErr, err); err != nil {
		return etcdCluster{}, errors.Join(errNoEtcd, err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: authority, MinVersion: tls.VersionTLS12}
	e := etcdCluster{
		client: &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}},
	}
	var peers []string
	for _, arg := range pod.Spec.Containers[0].Command {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "--initial-advertise-peer-urls":
			e.peerURL, _, _ = strings.Cut(value, ",")
		case "--initial-cluster":
			for member := range strings.SplitSeq(value, ",") {
				_, address, _ := strings.Cut(member, "=")
				peers = append(peers, address)
			}
		}
	}
	for _, peer := range append([]string{e.peerURL}, peers...) {
		if address, err := url.Parse(peer); err == nil {
			e.endpoints = append(e.endpoints, "https://"+net.JoinHostPort(address.Hostname(), "2379"))
		}
	}
	return e, nil
}

type etcdMembers struct {
	Members []etcdMember `json:"members"`
}

// CheckQuorum fails if etcd has other members, and too few of them are healthy for it to do without this one.
func CheckQuorum(ctx context.Context) error {
	if !exists(etcdManifest) {
		return nil
	}
	e, err := ownEtcd()
	if err != nil {
		return err
	}
	var list etcdMembers
	// An etcd that does not answer has no quorum to lose, and a restart may be what it needs.
	if e.call(ctx, e.endpoints, "list", etcdMember{}, &list) != nil || len(list.Members) == 1 {
		return nil //nolint:nilerr // see above
	}
	healthy := 0
	for _, member := range list.Members {
		if !slices.Contains(member.PeerURLs, e.peerURL) && len(member.ClientURLs) > 0 &&
			get(ctx, e.client, member.ClientURLs[0]+"/health") == nil {
			healthy++
		}
	}
	if 2*healthy <= len(list.Members) {
		return fmt.Errorf("without this host, only %d of etcd's %d members would be healthy", healthy, len(list.Members))
	}
	return nil
}

func (e etcdCluster) leave(ctx context.Context) error {
	var list etcdMembers
	if err := e.call(ctx, e.endpoints, "list", etcdMember{}, &list); err != nil {
		return errors.Join(errNoEtcd, err)
	}
	own := slices.IndexFunc(list.Members, func(m etcdMember) bool { return slices.Contains(m.PeerURLs, e.peerURL) })
	if own < 0 || len(list.Members) == 1 {
		return nil
	}
	// The member itself would stop before it has answered.
	var others []string
	for _, member := range slices.Delete(slices.Clone(list.Members), own, own+1) {
		others = append(others, member.ClientURLs...)
	}
	return e.call(ctx, others, "remove", etcdMember{ID: list.Members[own].ID}, &list)
}

// call tries one endpoint after another.
func (e etcdCluster) call(ctx context.Context, endpoints []string, verb string, member etcdMember, answer any) error {
	body, err := json.Marshal(member)
	if err != nil {
		return err
	}
	err = errors.New("no other member has started")
	for _, endpoint := range endpoints {
		if err = e.post(ctx, endpoint+"/v3/cluster/member/"+verb, body, answer); err == nil {
			break
		}
	}
	return err
}

func (e etcdCluster) post(ctx context.Context, address string, body []byte, answer any) error {
	text, err := send(ctx, e.client, address, body)
	if err != nil {
		return err
	}
	defer text.Close()
	return json.NewDecoder(io.LimitReader(text, 1<<20)).Decode(answer)
}

func send(ctx context.Context, client *http.Client, address string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return nil, fmt.Errorf("%s answered: %s", address, text)
	}
	return response.Body, nil
}
