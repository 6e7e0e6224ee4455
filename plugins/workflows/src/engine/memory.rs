//! The memory limit. QuickJS's own throws an error that a script could catch; this one ends the process.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use rquickjs::allocator::{Allocator, RustAllocator};

use super::Said;
use super::interpreter::end;

pub(super) struct Rationed {
    pub left: usize,
}

impl Rationed {
    /// Makes an allocation of about `size` bytes, and counts what it really takes.
    fn take(&mut self, size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if size > self.left {
            end(&Said::OutOfMemory);
        }
        let block = allocate();
        if !block.is_null() {
            // SAFETY: `RustAllocator` has just returned it.
            self.left = self.left.saturating_sub(unsafe { Self::usable_size(block) });
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it unchanged. The caller vouches for its pointers.
unsafe impl Allocator for Rationed {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.take(size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.take(count.saturating_mul(size), || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        self.left = self.left.saturating_add(unsafe { Self::usable_size(block) });
        unsafe { RustAllocator.dealloc(block) }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        self.left = self.left.saturating_add(unsafe { Self::usable_size(block) });
        self.take(size, || unsafe { RustAllocator.realloc(block, size) })
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
