package console

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A form is the page of one action. It is made anew for each request, from what has been typed so far.
type form struct {
	title, button string
	// back is where someone goes who does not want to go on.
	back string
	// lead says what the action does, and losses what it destroys.
	lead   []string
	losses []fact
	// notices say what has happened to the form meanwhile.
	notices []string
	// refusal is why the action cannot be done as the form stands.
	refusal error
	fields  []field
	// file, if it has a name, is shown beside the fields.
	file field
	// confirm is a name that must be typed. dangerous is for an action that cannot be undone.
	confirm   string
	dangerous bool
	command   string
	// plan, if set, must have been shown for the same subject before the form is sent. So must the losses.
	plan    func() (planned, error)
	subject string
	send    func() (outcome, error)
	// below is shown under the form and under its result. livePart and liveFrom are as in a view.
	below              templ.Component
	livePart, liveFrom string
}

// planned is what sending a form would do.
type planned struct {
	body templ.Component
	// nothingToDo takes the button away.
	nothingToDo bool
}

// An outcome is an address to go to, something to show this once, or a file to download.
type outcome struct {
	address  string
	result   templ.Component
	filename string
	content  []byte
}

// An action makes its form. Only the form's send changes anything.
type action func(*visit) (form, error)

// The intents with which a form is posted.
const (
	// previewIntent asks only for the form as it now stands, while someone types.
	previewIntent = "preview"
	planIntent    = "plan"
	sendIntent    = "send"
)

// action registers one that calls a route. It is shown only to those whose role is enough, and the API checks that again.
func (c *Console) action(path, route string, prepare action) {
	needed := c.route(route).Role
	c.mux.Handle("GET "+path, c.signedIn(func(w http.ResponseWriter, v *visit) {
		if !v.may(route) {
			v.fail(w, &resource.Error{Status: http.StatusForbidden, Detail: fmt.Sprintf("This needs the role %s.", needed)})
			return
		}
		v.serveForm(w, prepare)
	}))
	c.mux.Handle("POST "+path, c.signedIn(func(w http.ResponseWriter, v *visit) {
		if limitReading(w); v.r.ParseForm() != nil {
			v.fail(w, &resource.Error{Status: http.StatusBadRequest, Detail: "The form could not be read. A file can have up to 1 MiB."})
			return
		}
		v.serveForm(w, prepare)
	}))
}

func limitReading(w http.ResponseWriter) {
	// The deadline also ends the request's context, so it is longer than any call of the API.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(3 * time.Minute))
}

// progress is how far a form has come.
type progress struct {
	planned planned
	problem *resource.Error
}

func (v *visit) serveForm(w http.ResponseWriter, prepare action) {
	f, err := prepare(v)
	if err != nil {
		v.fail(w, err)
		return
	}
	var state progress
	var done outcome
	switch intent := v.typed("intent"); {
	case intent == previewIntent || v.r.Method != http.MethodPost:
	case f.refusal != nil:
		err = f.refusal
	case f.plan != nil && (intent == planIntent || v.typed("planned") != f.digest()):
		if state.planned, err = f.plan(); intent == sendIntent && err == nil {
			f.notices = append(f.notices, "Nothing has been applied, because the plan was out of date. Read the new one below.")
		}
	case f.plan == nil && v.typed("planned") != f.digest():
		f.notices = append(f.notices, "Nothing has been done yet. Read above what would be lost now, and then press the button again.")
	case v.typed("confirm") != f.confirm:
		err = invalid("confirm", "type "+f.confirm+" to go on")
	default:
		if done, err = f.send(); f.plan != nil && hasReason(err, failure.PreconditionFailed) {
			v.r.PostForm.Del("planned")
			v.r.PostForm.Del("key")
			v.serveForm(w, prepare)
			return
		}
	}
	v.answerForm(w, f, state, done, err)
}

func (v *visit) answerForm(w http.ResponseWriter, f form, state progress, done outcome, err error) {
	shown := view{title: f.title, within: f.back, livePart: f.livePart, liveFrom: f.liveFrom}
	switch {
	case err != nil:
		state.problem = v.explain(err)
		shown.body = formPage(v, f, state)
		v.render(w, state.problem.Status, shown)
	case done.address != "":
		v.redirect(w, done.address)
	case done.filename != "":
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": done.filename}))
		_, _ = w.Write(done.content)
	case done.result != nil:
		shown.body = resultPage(f, done.result)
		v.render(w, http.StatusOK, shown)
	default:
		shown.body = formPage(v, f, state)
		v.render(w, http.StatusOK, shown)
	}
}

// digest stands for what someone has been shown of the consequences. It is empty if there are none. Warnings are left
// out, since they may quote an error that is different each time.
func (f form) digest() string {
	shown := f.subject
	for _, loss := range f.losses {
		shown += when(loss.name != warningsFact, strings.Join(loss.values, "\n"))
	}
	return when(shown != "" || f.plan != nil, digestOf(shown))
}

func digestOf(subject string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(subject))) }

const warningsFact = "Warnings"

// key returns the form's idempotency key. It stays until a request has been refused for certain.
func (v *visit) key(p progress) string {
	if v.typed("key") == "" || p.problem != nil && p.problem.Status < http.StatusInternalServerError {
		return rand.Text()
	}
	return v.typed("key")
}

// conditions returns the headers with which a form that is sent twice acts once, and only on the cluster that it has shown.
func (v *visit) conditions() http.Header {
	return http.Header{"Idempotency-Key": {v.typed("key")}, "If-Match": {v.typed("etag")}}
}

// start returns the send of a form that starts an operation, and then shows that.
func (v *visit) start(r request) func() (outcome, error) {
	return func() (outcome, error) {
		header := v.conditions()
		maps.Copy(header, r.header)
		r.header = header
		op, err := call[resource.Operation](v, r)
		return outcome{address: v.at("clusters", op.Cluster, "operations", op.ID)}, err
	}
}

// change returns the send of a form that is done when the API has answered.
func (v *visit) change(r request, then string) func() (outcome, error) {
	return func() (outcome, error) {
		_, err := v.fetch(r)
		return outcome{address: then}, err
	}
}

func (v *visit) download(r request, filename string) func() (outcome, error) {
	return func() (outcome, error) {
		content, err := v.fetch(r)
		return outcome{filename: filename, content: content}, err
	}
}
