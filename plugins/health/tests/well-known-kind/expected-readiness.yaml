- object: Certificate/web
  state: no-status
- object: Certificate/web
  state: waiting
  reason: it has no Ready condition yet
- object: Certificate/web
  state: ready
