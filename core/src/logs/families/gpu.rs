//! What CUDA and ROCm report, through whichever program or library prints it.

use crate::logs::Fault::{Crash, Failure, Hardware, HostSoftware, Misconfigured, Notice, OutOfMemory};
use crate::logs::row::{Family, Role, row};
use crate::logs::{Library, Step, Tool};

pub const GPUS: Step =
    Step::on_host("See which GPUs and driver it has, and what runs on them", "nvidia-smi").needs(Tool::NvidiaSmi);

pub static FAMILY: Family = Family {
    library: Library::Gpu,
    prefix: concat!(
        r"({host}:{pid}(:\d+)? \[-?\d+\] \S+ (\(\w+\) )?NCCL WARN |",
        exception!(),
        r")?(Cuda failure (\d+ )?'|(CUDA|HIP) error: )?"
    ),
    rows: &[
        // TensorFlow and JAX print these as errors, and go on.
        row(Notice, "went on without a GPU or one of its libraries")
            .on(
                &["call to cuInit", "factory: Attempting"],
                r"failed call to cuInit:[^\n]*(NO_DEVICE|UNKNOWN ERROR \((303|34|-1)\))[^\n]*|Unable to register cu\w+ factory: Attempting",
            )
            .beside(&["cuInit", "register cu"])
            .sample("failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected", ""),
        row(Hardware, "had a fatal GPU error")
            .on(
                &["uncorrectable ECC error", "_UNCORRECTABLE", "uncorrectable NVLink", "cudaErrorECCUnc", "cudaErrorNvlinkUnc", "hipErrorECCNot"],
                concat!(
                    r"(CUDA_ERROR_\w+_UNCORRECTABLE\)?: )?uncorrectable (ECC|NVLink) error (encountered|detected)",
                    r"|CUDA_ERROR_(ECC|NVLINK)_UNCORRECTABLE|cudaError(ECC|Nvlink)Uncorrectable|hipErrorECCNotCorrectable"
                ),
            )
            .sample("RuntimeError: CUDA error: uncorrectable ECC error encountered", ""),
        row(Hardware, "lost a GPU")
            .on(
                &["fallen off the bus", "GPU is lost.", ": GPU is lost", "GpuIsLost", "GPU requires reset", "the device handle for"],
                r"GPU has fallen off the bus|Unable to determine the device handle for (GPU|gpu)[^\n]*|GPU is lost|NVMLError_GpuIsLost|GPU requires reset",
            )
            .sample("GPU has fallen off the bus.", ""),
        row(Hardware, "had a GPU error that CUDA contained")
            .on(&["memory over nvlink", "CUDA_ERROR_CONTAINED"], "Invalid access of peer GPU memory over nvlink|CUDA_ERROR_CONTAINED")
            .why("this is a fault of a GPU or its NVLink if the driver logged an Xid for one, and otherwise a bad access by the program")
            .sample("torch.AcceleratorError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error", ""),
        row(HostSoftware, "found its GPUs not ready (CUDA error 802)")
            .on(&["system not yet initialized", "SYSTEM_NOT_READY", "cudaErrorSystemNotReady"], "system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady")
            .why("NVIDIA's fabric manager is stopped on that host, or does not match the driver")
            .sample("n1:7:9 [0] init.cc:1 NCCL WARN Cuda failure 802 'system not yet initialized'", "host=n1 pid=7"),
        row(HostSoftware, "found that the GPU driver's module and libraries differ")
            .on(
                &["Driver/library", "unsupported display driver", "SYSTEM_DRIVER_MISMATCH", "NVRM: API mismatch", "forward compatibility was", "LibRmVersionMismatch"],
                concat!(
                    r"Driver/library version mismatch|system has unsupported display driver|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
                    r"|NVRM: API mismatch|forward compatibility was attempted on non supported|NVMLError_LibRmVersionMismatch"
                ),
            )
            .why("the driver was upgraded without a restart, or a container brings its own libcuda")
            .then(&[
                Step::on_host("Compare the loaded module with the installed one", "cat /proc/driver/nvidia/version; modinfo -F version nvidia").for_admin(),
                Step::say("If they differ, restart the host. If not, take CUDA's compat directory out of the job's LD_LIBRARY_PATH.").for_admin().naming(&["LD_LIBRARY_PATH"]),
            ])
            .sample("Failed to initialize NVML: Driver/library version mismatch", ""),
        row(HostSoftware, "could not use the GPU driver")
            .on(
                &["NVIDIA-SMI has failed", "NVML: Unknown Error", "NVML: Driver Not", "CUDA unknown error", "driver initialization failed", "RmInitAdapter", "ROCk module is NOT"],
                concat!(
                    r"NVIDIA-SMI has failed|Failed to initialize NVML: (Unknown Error|Driver Not Loaded)|CUDA unknown error - this",
                    r"|CUDA driver initialization failed|RmInitAdapter failed|ROCk module is NOT loaded"
                ),
            )
            .why("the driver is not loaded or has failed, or the job has lost its access to the GPUs")
            .sample("RuntimeError: CUDA unknown error - this may be due to an incorrectly set up environment", ""),
        row(Misconfigured, "needs a newer GPU driver than its host has")
            .on(
                &["version is insufficient", "your system is too old", "unsupported toolchain", "cudaErrorInsufficientDriver"],
                concat!(
                    r"CUDA driver version is insufficient|Error: The NVIDIA driver on your system is too old",
                    r"|PTX was compiled with an unsupported toolchain|cudaErrorInsufficientDriver"
                ),
            )
            .why("the program was built for a newer CUDA than the driver supports")
            .then(&[GPUS, Step::say("Use a build for the CUDA version that nvidia-smi shows, or upgrade the driver.").needs(Tool::NvidiaSmi)])
            .sample("CUDA driver version is insufficient for CUDA runtime version", ""),
        row(Misconfigured, "has no code for its GPU")
            .on(
                &["no kernel image is", "NO_BINARY_FOR_GPU", "hipErrorNoBinaryForGpu", "invalid device function"],
                "no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU|hipErrorNoBinaryForGpu|invalid device function",
            )
            .why("the program or one of its libraries was not built for this kind of GPU")
            .then(&[Step::say("Use a build for this GPU's architecture, or ask for the kind of GPU that it was built for.")])
            .sample("RuntimeError: CUDA error: no kernel image is available for execution on the device", ""),
        row(Misconfigured, "did not find the GPU that it asked for")
            .on(
                &["invalid device ordinal", "GPUs are available", "-capable device is", "Found no NVIDIA driver", "no GPUs found!"],
                concat!(
                    r"invalid device ordinal|Error: (No (CUDA|HIP) GPUs are available|Found no NVIDIA driver)",
                    r"|no (CUDA|ROCm)-capable device is detected|only supported with GPUs, no GPUs found"
                ),
            )
            .setting("CUDA_VISIBLE_DEVICES")
            .why("the job sees fewer GPUs than it uses, because it was given too few or the host has lost one")
            .then(&[Step::say("Compare the GPUs that the job asks for, and CUDA_VISIBLE_DEVICES, with its ranks on each host.").naming(&["CUDA_VISIBLE_DEVICES"]), GPUS])
            .sample("RuntimeError: CUDA error: invalid device ordinal", "setting=CUDA_VISIBLE_DEVICES"),
        row(OutOfMemory, "ran out of GPU memory")
            .on(
                &["out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "BLAS_STATUS_ALLOC_FAILED"],
                concat!(
                    r"(CUDA|HIP|XPU)( error:)? out of memory|Cuda failure (\d+ )?'out of memory|CUDA_ERROR_OUT_OF_MEMORY",
                    r"|(CU|HIP)BLAS_STATUS_ALLOC_FAILED"
                ),
            )
            .beside(&["CUDA", "Cuda", "HIP", "XPU", "CUBLAS"])
            .why("the job needs more GPU memory than was free")
            .sample("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", ""),
        row(Crash, "had a GPU kernel fault")
            .on(
                &["illegal memory access", "device-side assert", "Memory access fault by", "misaligned address", "illegal instruction was", "invalid configuration arg", "resources requested for launch", "_ILLEGAL_ADDRESS", "APERTURE_VIOLATION"],
                concat!(
                    r"(CUDA_ERROR_ILLEGAL_ADDRESS: )?an illegal (memory access|instruction) was|device-side assert triggered|Memory access fault by GPU",
                    r"|(CUDA|HIP) error: (misaligned address|invalid configuration argument)|too many resources requested for launch",
                    r"|CUDA_ERROR_ILLEGAL_ADDRESS|HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION"
                ),
            )
            .sample("n1:7:9 [0] enqueue.cc:1 NCCL WARN Cuda failure 700 'an illegal memory access was encountered'", "host=n1 pid=7"),
        row(Failure, "found its GPU busy or unavailable")
            .on(&["busy or unavailable"], r"CUDA-capable device(s|\(s\))? (is/)?are busy or unavailable")
            .why("another process holds a GPU that allows only one, or the GPU has failed")
            .then(&[GPUS])
            .sample("RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable", ""),
        row(Failure, "had a GPU call fail")
            .on(
                &["unspecified launch", "CUDA error: unknown", "CUDA error: initialization", "launch timed out and", "CUDA_ERROR_LAUNCH_", "CUDA_ERROR_UNKNOWN", "Cuda failure ", "HW Exception by GPU"],
                concat!(
                    r"(CUDA_ERROR_LAUNCH_FAILED: )?unspecified launch failure|CUDA error: (unknown|initialization) error|the launch timed out and",
                    r"|CUDA_ERROR_(LAUNCH_(FAILED|TIMEOUT)|UNKNOWN)|Cuda failure (\d+ )?'|HW Exception by GPU"
                ),
            )
            .why("the program and a failing GPU can both cause this")
            .sample("RuntimeError: CUDA error: unspecified launch failure", ""),
        row(Notice, "")
            .on(
                &["on DEVICE (D)", "cuda_copy", "gdr_copy", "rocm_copy", "mem_type cuda", "from cuda"],
                r"Buffer on DEVICE \(D\)|(cuda|gdr|rocm)_copy|mem_type cuda|from cuda",
            )
            .role(Role::GpuBuffers)
            .sample("# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)", ""),
    ],
};
