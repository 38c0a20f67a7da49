/// glibc's allocator took a fifth of the server's CPU, and seldom gave back what a large page had used. SQLite
/// uses this one too, through the crate's `override` feature.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    fabricwatch::cli::main()
}
