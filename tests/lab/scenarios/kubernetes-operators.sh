# shellcheck shell=bash
# With the chart's rights alone, each operator's kind is one job, and its verdict is an Event on it.
# lab: kube
# variants: helm4
# deadline: 600

start_kubernetes
define_kind jobset.x-k8s.io v1alpha2 JobSet jobsets
define_kind trainer.kubeflow.org v1alpha1 TrainJob trainjobs
define_kind kubeflow.org v1 PyTorchJob pytorchjobs
define_kind kubeflow.org v2beta1 MPIJob mpijobs
define_kind leaderworkerset.x-k8s.io v1 LeaderWorkerSet leaderworkersets
kubectl create namespace team
kubectl --namespace team create serviceaccount default
holds "the chart installs" release
start_server_pod
for right in 'get secrets' 'get pods/log' 'delete pods' 'patch nodes'; do
    # shellcheck disable=SC2086
    prints "the server cannot $right" '^no$' kubectl auth can-i $right --all-namespaces --as system:serviceaccount:watch:fabricwatch
done
# An operator that is installed after the server has started.
define_kind batch.volcano.sh v1alpha1 Job jobs

index=batch.kubernetes.io/job-completion-index
train=$(make_job llm-node-0 "$(make_object jobset.x-k8s.io/v1alpha2 JobSet llm "$(make_object trainer.kubeflow.org/v1alpha1 TrainJob llm)")")
make_pod llm-0 n1 "$train" "$index: '0'"
make_pod llm-1 n2 "$train" "$index: '1'"
set=$(make_object jobset.x-k8s.io/v1alpha2 JobSet x)
make_pod set-a n1 "$(make_job x-a "$set")" 'jobset.sigs.k8s.io/replicatedjob-name: a' "$index: '0'"
make_pod set-b n2 "$(make_job x-b "$set")" 'jobset.sigs.k8s.io/replicatedjob-name: b' "$index: '0'"
torch=$(make_object kubeflow.org/v1 PyTorchJob x)
make_pod x-master-0 n1 "$torch" 'training.kubeflow.org/replica-type: master' "training.kubeflow.org/replica-index: '0'"
make_pod x-worker-0 n2 "$torch" 'training.kubeflow.org/replica-type: worker' "training.kubeflow.org/replica-index: '0'"
mpi=$(make_object kubeflow.org/v2beta1 MPIJob x)
make_pod mpi-launcher n1 "$(make_job x-launcher "$mpi")" 'training.kubeflow.org/job-role: launcher'
make_pod mpi-worker-0 n2 "$mpi" 'training.kubeflow.org/job-role: worker' "training.kubeflow.org/replica-index: '0'"
make_object leaderworkerset.x-k8s.io/v1 LeaderWorkerSet serve >/dev/null
for pod in 0-0 0-1 1-0; do
    make_pod "serve-$pod" "n${pod#*-}" '[]' 'leaderworkerset.sigs.k8s.io/name: serve' \
        "leaderworkerset.sigs.k8s.io/group-index: '${pod%-*}'" "leaderworkerset.sigs.k8s.io/worker-index: '${pod#*-}'"
done
make_pod volcano-0 n3 "$(make_object batch.volcano.sh/v1alpha1 Job x)" 'volcano.sh/task-spec: worker' "volcano.sh/task-index: '0'"
make_pod alone n3 '[]'
make_pod web n3 '[{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]'

expect "each is one job of its namespace, with its nodes and GPUs" /jobs 'all(.items[]; .user == "team" and .ended == null)
    and ([.items[] | "\(.id) \(.nodes) \(.gpus)"] | sort) == ["team:jobset:x n[1-2] 4", "team:leaderworkerset:serve-0 n[0-1] 4",
        "team:leaderworkerset:serve-1 n0 2", "team:mpijob:x n[1-2] 4", "team:pod:alone n3 2", "team:pytorchjob:x n[1-2] 4",
        "team:trainjob:llm n[1-2] 4", "team:vcjob:x n3 2"]'

end_pod llm-1 137 OOMKilled
delete_pod llm-0
set_condition trainjob/llm Failed
end_pod set-b 1 Error
delete_pod set-a set-b
sleep 1
make_pod set-a2 n1 "$(make_job x-a2 "$set")" 'jobset.sigs.k8s.io/replicatedjob-name: a' "$index: '0'"
set_condition mpijob/x Succeeded
delete_pod mpi-worker-0
kubectl create --raw /api/v1/namespaces/team/pods/serve-0-1/eviction --filename - >/dev/null \
    <<<'{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "serve-0-1"}}'
delete_pod serve-0-0
kubectl --namespace team patch jobs.batch.volcano.sh x --type merge \
    --patch "status: {state: {phase: Failed, lastTransitionTime: '$(date --utc +%FT%TZ)'}}"

expect "a pod that is deleted after its peer failed is a victim" /jobs/team:trainjob:llm/pods \
    '[.items[] | "\(.pod) \(.end.cause)"] | sort == ["llm-0 victim", "llm-1 out_of_memory"]'
expect "a JobSet that restarts has a second attempt" /jobs/team:jobset:x '.attempt == 2 and .ended == null'
expect "and its first failed" '/jobs/team:jobset:x?attempt=1' '.state == "failed" and .exit_code == 1'
expect "workers that are deleted after success are no failure" /jobs/team:mpijob:x '.state == "completed"'
expect "an eviction ends its own group" /jobs/team:leaderworkerset:serve-0 '.state == "evicted"'
expect "and not the other" /jobs/team:leaderworkerset:serve-1 '.ended == null'
PATIENCE=60 expect "Volcano's phase is read" /jobs/team:vcjob:x '.state == "failed"'
expect_event "the verdict is an Event on the TrainJob" team trainjob/llm 'ApplicationFault.*llm-1 on n2 ran out of memory'
expect_event "an eviction is no fault" team leaderworkerset/serve 'Normal +NoFaultFound.*serve-0-1 on n1 was evicted'

stop_pod deployment/fabricwatch
end_pod x-worker-0 2 Error
delete_pod x-master-0 alone
set_condition pytorchjob/x Failed
start_server_pod
expect "a failure while the server was away is found" /jobs/team:pytorchjob:x '.state == "failed" and .exit_code == 2'
expect "a pod that vanished meanwhile has not succeeded" /jobs/team:pod:alone '.state == "unknown"'
expect "no attempt is stored twice" /jobs '.total == 9'
expect_event "that failure gets its Event" team pytorchjob/x 'Inconclusive.*x-worker-0 on n2 exited with code 2'
prints "and the earlier one is not written again" '^1$' sh -c \
    'kubectl --namespace team get events --field-selector involvedObject.kind=TrainJob --no-headers | wc -l'
