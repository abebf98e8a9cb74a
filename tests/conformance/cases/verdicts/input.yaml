apiVersion: v1
kind: ConfigMap
metadata: {name: a, annotations: {verdict: ready}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b, annotations: {verdict: waiting}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c, annotations: {verdict: waiting}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: d, annotations: {verdict: failed}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: e, annotations: {verdict: no-status}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: f}
