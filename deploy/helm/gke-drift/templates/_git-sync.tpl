{{/* Whether the repository is reached over SSH, as ssh://host/path or user@host:path. */}}
{{- define "gke-drift.gitOverSsh" -}}
{{- if and .Values.gitSync.enabled (regexMatch "^(ssh://|[^/]+@[^/]+:)" .Values.gitSync.repo) }}true{{ end -}}
{{- end }}

{{/*
The sidecar has no probe, so a Git host that is down never keeps the daemon from starting:
until the first checkout the code is a gap, and the states are still compared.
*/}}
{{- define "gke-drift.gitSync" -}}
{{- $git := .Values.gitSync -}}
- name: git-sync
  image: {{ $git.image | quote }}
  restartPolicy: Always
  args:
    - {{ printf "--repo=%s" (required "gitSync.repo is required when gitSync is enabled" $git.repo) | quote }}
    - {{ printf "--ref=%s" $git.ref | quote }}
    - {{ printf "--period=%s" $git.period | quote }}
    - --root=/git
    - --link=code
    - --max-failures=-1
    # A scan that began in the last checkout can finish there.
    - --stale-worktree-timeout=5m
    {{- if and $git.secret (not (include "gke-drift.gitOverSsh" .)) }}
    - --password-file=/etc/git-secret/password
  env:
    - name: GITSYNC_USERNAME
      valueFrom:
        secretKeyRef: {name: {{ $git.secret | quote }}, key: username}
    {{- end }}
  resources:
    {{- toYaml $git.resources | nindent 4 }}
  {{- include "gke-drift.containerSecurity" . | nindent 2 }}
    # The image's own user, which SSH needs to find in /etc/passwd.
    runAsUser: 65533
  volumeMounts:
    - {name: git, mountPath: /git}
    - {name: git-home, mountPath: /tmp}
    {{- if $git.secret }}
    - {name: git-secret, mountPath: /etc/git-secret, readOnly: true}
    {{- end }}
{{- end }}
