//! Wasmtime's settings: every guest can be interrupted, and has a bounded stack.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result, WasmBacktraceDetails};

/// How many instances the pooled engine can hold at once.
pub(crate) const POOL_SIZE: u32 = 32;

/// Leaves a quarter of the 1 MiB that callers set aside to the host's own calls.
const WASM_STACK: usize = 768 << 10;
/// How much of a finished instance's memory is wiped in place, which saves the next one its page faults.
const KEEP_RESIDENT: usize = 1 << 20;
const POOLED_TABLE_ELEMENTS: usize = 1 << 16;

/// What compiled code depends on. All engines share it, so each can load what the compiler made.
fn shared() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK)
        .wasm_memory64(false)
        // Nothing shows a guest's backtrace, and its tables would be loaded at every start.
        .wasm_backtrace_max_frames(None)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .generate_address_map(false)
        .native_unwind_info(false)
        .debug_symbols(false);
    config
}

pub(crate) fn compiler() -> Result<Engine> {
    Engine::new(&shared())
}

/// Quick to set up, but maps and unmaps memory for each instance.
pub(crate) fn plain() -> Result<Engine> {
    Engine::new(shared().enable_compiler(false))
}

/// Slower to set up, but reuses memory. Fails where address space is limited.
pub(crate) fn pooled() -> Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(POOL_SIZE)
        .total_memories(POOL_SIZE)
        .total_tables(POOL_SIZE)
        .total_stacks(0)
        .table_elements(POOLED_TABLE_ELEMENTS)
        .table_keep_resident(POOLED_TABLE_ELEMENTS);
    // Without a list of the dirty pages, wiping in place costs more than it saves.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(KEEP_RESIDENT);
    }
    Engine::new(shared().enable_compiler(false).allocation_strategy(pool))
}
