package console

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) editorRoutes() {
	c.action(organizationPath+"/create", "createCluster", createCluster)
	c.action(clusterPath+"/edit", "updateCluster", editCluster)
}

const newFile = `name: ""
template: %s
pools:
  - name: workers
    count: 1
`

func createCluster(v *visit) (form, error) {
	template := cluster.HostsProvider
	if cluster.ValidateName("", v.query("template")) == nil {
		template = v.query("template")
	}
	e := v.editor(fmt.Sprintf(newFile, template), resource.Cluster{})
	f := e.form()
	f.title, f.button, f.back = "Create a cluster", "Create", v.at()
	f.command = v.command("create", "-f", cmp.Or(e.spec.Name, "cluster")+".yaml")
	f.send = v.start(request{route: "createCluster", body: []byte(e.text)})
	f.plan = func() (planned, error) {
		if cluster.ValidateName("", e.spec.Name) == nil {
			if _, err := v.fetch(request{route: "getCluster", name: e.spec.Name}); err == nil {
				return planned{}, invalid("name", "is taken; choose another, or change that cluster on its own page")
			}
		}
		return e.plan("")
	}
	return f, nil
}

func editCluster(v *visit) (form, error) {
	c, err := get[resource.Cluster](v, "getCluster")
	if err != nil {
		return form{}, err
	}
	current := asYAML(c.Spec)
	e := v.editor(current, c)
	// base is the cluster's file when this form last took it in, and etag goes with it.
	base, etag := v.filled(field{kind: hiddenField, name: "base", value: current}), v.filled(etagField(c.ETag))
	var notices []string
	// A file that was planned is sent as it is. The change meanwhile may be its own, from a request whose answer was lost.
	asPlanned := v.typed("intent") == sendIntent && v.typed("planned") == digestOf(etag.value+e.text)
	if etag.value != c.ETag && v.typed("intent") != previewIntent && !asPlanned && e.problem == nil {
		merged, told, err := mergeEdits(base.value, current, e.text)
		if err != nil {
			return form{}, err
		}
		e.read(merged)
		base.value, etag.value, notices = current, c.ETag, told
	}
	inWindow := v.checkbox("inWindow", "Wait for the maintenance window", "Disruptive steps begin only in the window, and outside freezes.")
	revert := v.checkbox("revert", "Undo what rollouts have done", "Without this, a file that would undo a rollout is refused.")
	f := e.form()
	f.title, f.button, f.back, f.notices = "Change "+c.Name, "Apply", v.inCluster(), notices
	f.fields, f.subject = append(f.fields, inWindow, revert, base, etag), etag.value+e.text
	f.command = v.command("apply", "-f", c.Name+".yaml",
		when(inWindow.checked(), "--in-window"), when(revert.checked(), "--revert-rollouts"))
	f.send = v.start(request{route: "updateCluster", body: []byte(e.text), header: http.Header{
		"Slipway-In-Window": {strconv.FormatBool(inWindow.checked())}, "Slipway-Revert-Rollouts": {strconv.FormatBool(revert.checked())},
	}})
	f.plan = func() (planned, error) {
		if e.spec.Name != c.Name {
			return planned{}, invalid("name", "must stay "+c.Name+"; make a new cluster for another name")
		}
		return e.plan(current)
	}
	return f, nil
}

// plan shows the steps, and how the file differs from the one that the cluster has.
func (e *editor) plan(current string) (planned, error) {
	plan, err := call[resource.Plan](e.visit, request{route: "planCluster", body: []byte(e.text)})
	spec := e.spec
	spec.Organization = e.org
	return planned{
		body:        clusterPlan(plan, render.DiffText("cluster.yaml", current, asYAML(spec))),
		nothingToDo: plan.Action == resource.None || plan.Action == resource.Wait,
	}, err
}

// mergeEdits makes the changes from base to theirs in mine, and says what they are. Where both have changed a field, mine stays.
func mergeEdits(base, theirs, mine string) (string, []string, error) {
	own, notices := treeOf(mine), []string{"Someone else has changed this cluster since you began. What you typed is kept."}
	var taken []document.Edit
	for _, edit := range treeOf(base).Diff(treeOf(theirs)) {
		switch value, settable := own.Get(edit.Path); {
		case settable && bytes.Equal(value, edit.After):
		case settable && bytes.Equal(value, edit.Before):
			taken, notices = append(taken, edit), append(notices, fmt.Sprintf("They changed %s. Your file now has that too.", edit))
		default:
			notices = append(notices, fmt.Sprintf("They changed %s. You changed it too, and your file would replace their change.", edit))
		}
	}
	merged, err := document.Rewrite([]byte(mine), taken)
	if err != nil {
		return "", nil, failure.New(failure.Invalid, "%v", err)
	}
	return string(merged), notices, nil
}
