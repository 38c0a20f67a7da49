/// glibc's allocator took a fifth of the server's CPU, and seldom gave back what a large page had used.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fabricwatch::cli::main()
}
