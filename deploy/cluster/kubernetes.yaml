# Two nodes that serve and two workers, on a PostgreSQL of yours. See docs/cluster.md.
# Build deploy/Dockerfile, push it, and put its name in both `image` lines. Then:
# kubectl create secret generic mynah --from-env-file=.env   # MYNAH_DATABASE_URL, tokens and keys
# kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mynah-home
spec:
  accessModes: [ReadWriteMany]  # user 10001 must be able to write to it
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mynah-serve
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: mynah, role: serve}
  template:
    metadata:
      labels: {app: mynah, role: serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: mynah, role: serve}
      containers:
        - name: mynah
          image: mynah:0.2.0
          args: [serve, --log-json, --probes, 0.0.0.0, "6963"]
          env:
            - {name: MYNAH_HOME, value: /data/home}
          envFrom:
            - secretRef: {name: mynah}
          ports:
            - {name: probes, containerPort: 6963}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: mynah-home}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mynah-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: mynah, role: worker}
  template:
    metadata:
      labels: {app: mynah, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: mynah, role: worker}
      containers:
        - name: mynah
          image: mynah:0.2.0
          args: [worker, --log-json, --probes, 0.0.0.0, "6963"]
          env:
            - {name: MYNAH_HOME, value: /data/home}
          envFrom:
            - secretRef: {name: mynah}
          ports:
            - {name: probes, containerPort: 6963}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: home
          persistentVolumeClaim: {claimName: mynah-home}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mynah-serve
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: mynah, role: serve}
