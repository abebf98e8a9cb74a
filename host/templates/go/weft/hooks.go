package weft

// Verdict is what Assess makes of a live object. The zero value is NoOpinion.
type Verdict struct {
	tag    uint32
	reason string
}

var (
	// NoOpinion leaves the decision to an earlier step, or else to Weft's own rules.
	NoOpinion = Verdict{}
	// Ready lets the apply go on, and prune what the object replaces.
	Ready = Verdict{tag: 1}
	// NoStatus says that its controller has yet to write a status. A new object is waited for during the grace period.
	NoStatus = Verdict{tag: 4}
)

// Waiting makes the apply wait for the object, until its timeout.
func Waiting(reason string) Verdict { return Verdict{2, reason} }

// Failed says that waiting will not help, so the apply fails.
func Failed(reason string) Verdict { return Verdict{3, reason} }

// Plan is what Weft is about to do.
type Plan struct {
	// Operation is "install", "upgrade", "rollback", "delete" or "repair". More may come.
	Operation string
	// Changes has one for each object that the step selects, whether or not it changes.
	Changes []*Change
}

// Change is what a plan does with one object.
type Change struct{ handle uint32 }

// FieldChange has nil for an absent value. A Secret's values are "***" without the `secrets` grant.
type FieldChange struct {
	Path     string
	Old, New any
}

func (c *Change) ask(function func(uint32, *reply)) *reply {
	return call(func(out *reply) { function(c.handle, out) })
}

// Identity returns what names the object.
func (c *Change) Identity() Identity { return c.ask(changeIdentity).identity() }

// Action returns "create", "update", "recreate", "delete", "retain", "unchanged" or "blocked". More may come.
func (c *Change) Action() string { return c.ask(changeAction).text(0) }

// IsHook says whether the plan runs the object as a hook, which is created or recreated each time.
func (c *Change) IsHook() bool { return changeIsHook(c.handle) }

// Fields returns the changed fields.
func (c *Change) Fields() (fields []FieldChange, err error) {
	err = decode(c.ask(changeFields).text(0), &fields)
	return fields, err
}

// Desired returns the object as the pipeline made it, or nil if it has left the release.
func (c *Change) Desired() *Snapshot { return c.ask(changeDesired).snapshot(0) }

// Live returns the object as it is now, or nil if it does not exist yet.
func (c *Change) Live() *Snapshot { return c.ask(changeLive).snapshot(0) }

// NewImages returns the images that the desired object uses and the live one does not, sorted.
func (c *Change) NewImages() []string { return c.ask(changeNewImages).texts(0) }

// ReportInfo reports a note about the field at a pointer. An empty pointer is the whole object.
func (c *Change) ReportInfo(at, message string) { c.report(severityInfo, at, message) }

// ReportWarning reports a warning.
func (c *Change) ReportWarning(at, message string) { c.report(severityWarning, at, message) }

// ReportError refuses the plan.
func (c *Change) ReportError(at, message string) { c.report(severityError, at, message) }

func (c *Change) report(severity uint32, at, message string) {
	changeReport(c.handle, severity, valid(at), valid(message))
}

// MatchesLabels says whether labels match a selector, such as "tier=web,env in (a,b)".
func MatchesLabels(selector string, labels map[string]string) (bool, error) {
	if labels == nil {
		labels = map[string]string{}
	}
	text, err := encode(labels)
	if err != nil {
		return false, err
	}
	answer := call(func(out *reply) { planMatchesLabels(valid(selector), text, out) })
	return answer[0] == 0 && answer[1] == 1, answer.err()
}
