# shellcheck shell=bash
# The operators' kinds with no operator: minimal CRDs, and the objects and pods that each operator would make.

# kubectl takes a text that begins with a brace for JSON, so each document begins with its marker.

# define_kind GROUP VERSION KIND PLURAL
define_kind() {
    kubectl create --filename - <<YAML
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
 metadata: {name: $4.$1, annotations: {api-approved.kubernetes.io: unapproved}},
 spec: {group: $1, scope: Namespaced, names: {kind: $3, plural: $4}, versions: [{name: $2, served: true, storage: true,
   schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
YAML
    kubectl wait --for condition=established "crd/$4.$1"
} >>"$LAB_OUT/kubectl.log"

# make_object API_VERSION KIND NAME [OWNERS [SPEC]]: in the namespace "team". Prints the list that makes it an owner.
make_object() {
    local empty='{}'
    kubectl --namespace team create --output json --filename - <<YAML |
---
{apiVersion: $1, kind: $2, metadata: {name: $3, ownerReferences: ${4:-[]}}, spec: ${5:-$empty}}
YAML
        jq --compact-output '[{apiVersion, kind, name: .metadata.name, uid: .metadata.uid, controller: true}]'
}

# make_job NAME OWNERS
make_job() {
    make_object batch/v1 Job "$1" "$2" '{template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}'
}

# make_pod NAME NODE OWNERS [LABEL...]: it runs, with two GPUs and an RDMA device.
make_pod() {
    local labels
    labels=$(IFS=, && echo "${*:4}")
    kubectl --namespace team create --filename - <<YAML
---
{apiVersion: v1, kind: Pod, metadata: {name: $1, ownerReferences: $3, labels: {$labels}},
 spec: {nodeName: $2, containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2, rdma/hca: 1}}}]}}
YAML
    set_pod_status "$1" "{phase: Running, startTime: '$(date --utc +%FT%TZ)'}"
} >>"$LAB_OUT/kubectl.log"

set_pod_status() { kubectl --namespace team patch pod "$1" --subresource status --type merge --patch "status: $2" >>"$LAB_OUT/kubectl.log"; }

# end_pod NAME EXIT_CODE REASON
end_pod() {
    set_pod_status "$1" "{phase: Failed, containerStatuses: [{name: main, image: none, imageID: none, ready: false, restartCount: 0,
        state: {terminated: {exitCode: $2, reason: $3, finishedAt: '$(date --utc +%FT%TZ)'}}}]}"
}

delete_pod() { kubectl --namespace team delete pod "$@" --force >>"$LAB_OUT/kubectl.log" 2>&1; }

# set_condition KIND/NAME TYPE
set_condition() {
    kubectl --namespace team patch "$1" --type merge >>"$LAB_OUT/kubectl.log" \
        --patch "status: {conditions: [{type: $2, status: 'True', lastTransitionTime: '$(date --utc +%FT%TZ)'}]}"
}
