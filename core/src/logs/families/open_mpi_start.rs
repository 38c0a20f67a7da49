//! Why Open MPI, PRRTE and PMIx could not start a job. These help blocks name what is missing.

use super::nccl_setup::{MORE_SHARED_MEMORY, SHARED_MEMORY};
use crate::logs::Fault::{ConnectionSetup, Consequence, Misconfigured};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Step, Tool};

pub const PMI_STEPS: &[Step] = &[
    Step::run("List the kinds of PMI that this Slurm offers.", "srun --mpi=list").needs(Tool::Srun),
    Step::say(
        "Start the job with srun --mpi=pmix, or the kind that its MPI library was built for, or else with mpirun.",
    )
    .naming(&["--mpi"])
    .needs(Tool::Srun),
];
pub const PMI_WHY: &str = "the launcher offers no PMI that this MPI library was built for";
pub const FIND_PROGRAM: Step = Step::say("Check the path, that the file is executable, and that every host has it.");
const COMPONENTS: Step =
    Step::on_host("List the components that this Open MPI has", "ompi_info | grep -E \"MCA (pml|btl|mtl|osc)\"");
const CHOICE: Step = Step::say("Compare them with the job's --mca options and OMPI_MCA_ variables.");

pub static FAMILY: Family = Family {
    library: Library::OpenMpi,
    prefix: r"\[{host}:{pid}\] ",
    rows: &[
        row(Misconfigured, "could not reach its launcher's PMI")
            .on(
                &["not built with SLURM", "PMIx_Init", "No PMIx server was", "PMI2_Init"],
                r"OMPI was not built with SLURM|PMIx_Init failed for the following|No PMIx server was reachable|PMI2_Init failed to",
            )
            .setting("--mpi")
            .why(PMI_WHY)
            .then(PMI_STEPS)
            .sample("No PMIx server was reachable, but a PMI1/2 was detected.", "setting=--mpi"),
        row(Misconfigured, "could not load a component of Open MPI")
            .on(&["No components were able"], r"No components were able to be opened in the \w+ framework")
            .details(&["Host: {host}", r"Framework: (?<reason>\w+)"])
            .why("the component that the job asks for is not installed, or finds no device or library that it needs")
            .then(&[COMPONENTS, CHOICE])
            .sample("No components were able to be opened in the pml framework.\n\n  Host:      n1\n  Framework: pml", "host=n1 reason=pml"),
        // PMIx prints the same block for its own frameworks, such as psec, and goes on.
        row(Misconfigured, "could not load a component of Open MPI")
            .on(&["requested component was"], r"A requested component was not found[^:]*?Host: {host} Framework: (pml|btl|mtl|osc|coll|plm|ess|pmix|spml|ras)\b")
            .details(&[r"Component: (?<reason>\w+)"])
            .why("the component that the job asks for is not installed, or lacks a library")
            .then(&[COMPONENTS, CHOICE])
            .sample("A requested component was not found, or was unable to be opened.\n\nHost: n1\nFramework: btl\nComponent: openib", "host=n1 reason=openib"),
        row(Misconfigured, "could not use the requested transport")
            .on(&["cannot be selected"], r"\bS?PML (?<reason>\w+) cannot be selected")
            .setting("pml")
            .then(&[COMPONENTS, CHOICE])
            .sample("[n1:924353] PML ucx cannot be selected", "host=n1 pid=924353 reason=ucx setting=pml"),
        row(ConnectionSetup, "chose another transport than its peer")
            .on(&[", but peer [", "selected pml "], r"selected pml \w+, but peer \S+ on {peer} selected pml")
            .beside(&["but peer"])
            .why("one of the two hosts lacks the adapter or library that the other uses")
            .then(&[COMPONENTS])
            .sample("[n1:7] [[7,1],0] selected pml ucx, but peer [[7,1],8] on n2 selected pml ob1", "peer_host=n2"),
        row(ConnectionSetup, "has no transport that reaches another rank")
            .on(&["one MPI process is unreachable"], "MPI_INIT has failed because at least one MPI process is unreachable")
            .then(&[COMPONENTS, CHOICE])
            .sample("MPI_INIT has failed because at least one MPI process is unreachable\nfrom another.", ""),
        row(Misconfigured, "had too little room for its shared memory")
            .on(&["not enough space for"], r"It appears as if there is not enough space for")
            .details(&["Local host: {host}"])
            .setting("/dev/shm")
            .then(&[SHARED_MEMORY, MORE_SHARED_MEMORY])
            .sample("It appears as if there is not enough space for /dev/shm/sm_segment.n1.0\n\n  Local host:  n1", "host=n1 setting=/dev/shm"),
        row(Misconfigured, "asked for more ranks than the job has room for")
            .on(
                &["not enough slots", "processes than cpus", "are already filled", "No nodes are available for"],
                "There are not enough slots available|binding more processes than cpus|allocated for this job are already filled|No nodes are available for this job",
            )
            .setting("slots")
            .why("Open MPI counts one slot for each task that the scheduler gave, or else for each core")
            .then(&[Step::say("Ask the scheduler for as many tasks as mpirun starts, or start fewer. To share cores on purpose, add --map-by :OVERSUBSCRIBE.")])
            .sample("There are not enough slots available in the system to satisfy the 4", "setting=slots"),
        row(Misconfigured, "could not start the program")
            .on(
                &["find the specified executable", "unable to launch the specified"],
                "was unable to (find the specified executable|launch the specified application as it could not)",
            )
            .details(&["Node: {host}", r"Executable: (?<reason>\S+)"])
            .why("the program or its working directory is missing on that host, or may not be used")
            .then(&[FIND_PROGRAM])
            .sample("prterun was unable to find the specified executable file\n\nNode:       n1\nExecutable: ./solver", "host=n1 reason=./solver"),
        row(Misconfigured, "was given hosts that it cannot use")
            .on(
                &["open the hostfile", "of the requested hosts"],
                "was unable to open the hostfile|of the requested hosts (is|are) not included in the current",
            )
            .setting("--hostfile")
            .then(&[Step::say("Within a scheduler's job, leave out --host and --hostfile: mpirun takes the hosts from the scheduler.").naming(&["--hostfile"])])
            .sample("PRTE was unable to open the hostfile:", "setting=--hostfile"),
        row(Misconfigured, "refused to run as root")
            .on(&["attempt to run as root"], "has detected an attempt to run as root")
            .setting("--allow-run-as-root")
            .then(&[Step::say("Run the job as an ordinary user or, in a container, add --allow-run-as-root.").naming(&["--allow-run-as-root"])])
            .sample("mpirun has detected an attempt to run as root.", "setting=--allow-run-as-root"),
        row(Misconfigured, "could not find Open MPI's own programs")
            .on(
                &["orted: ", "prted: ", "plm_rsh_agent", "plm_ssh_agent"],
                r#"\b[op]rted: (command )?not found|\b[op]rted: No such file|parameter "plm_[rs]sh_agent" was set to a path"#,
            )
            .beside(&["not found", "No such", "was set"])
            .setting("PATH")
            .then(&[Step::say("Install ssh and the same Open MPI on every host, and start mpirun by its full path.").for_admin()])
            .sample("bash: line 1: prted: command not found", "setting=PATH"),
        row(Consequence, "could not start MPI")
            .on(&["_init failed for some", "MPI runtime init failed"], r"It looks like (\w+_init|MPI runtime init) failed")
            .sample("It looks like orte_init failed for some reason; your parallel process is", ""),
    ],
};
