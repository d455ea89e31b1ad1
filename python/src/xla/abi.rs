//! The part of XLA's foreign function interface that we use, as of its version 0.3.
//!
//! Later versions only add fields at the ends. Each `Header` has its structure's size, by which XLA
//! tells versions apart.

use std::ffi::{c_char, c_int, c_void};

pub const VERSION: (c_int, c_int) = (0, 3);
pub const METADATA_EXTENSION: c_int = 1;
pub const SUITS_COMMAND_BUFFERS: u32 = 1;

/// Stages. The first is once for each call in a program, and the others once for each run.
pub const INSTANTIATE: c_int = 0;
pub const INITIALIZE: c_int = 2;
pub const EXECUTE: c_int = 3;

/// Codes of errors.
pub const INVALID_ARGUMENT: c_int = 3;
pub const RESOURCE_EXHAUSTED: c_int = 8;
pub const INTERNAL: c_int = 13;

pub const STRING_ATTRIBUTE: c_int = 4;

/// Null is success.
pub type Status = *mut c_void;
pub type Context = *mut c_void;
pub type Function<Arguments> = unsafe extern "C" fn(*mut Sent<Arguments>) -> Status;
type Unused = *const c_void;

#[repr(C)]
pub struct Header {
    size: usize,
    pub extension: *mut Extension,
}

/// A structure that we fill in.
#[repr(C)]
pub struct Sent<T>(Header, pub T);

impl<T> From<T> for Sent<T> {
    fn from(fields: T) -> Self {
        Self(Header { size: size_of::<Self>(), extension: std::ptr::null_mut() }, fields)
    }
}

#[repr(C)]
pub struct Extension {
    size: usize,
    pub kind: c_int,
    next: Unused,
}

#[repr(C)]
pub struct MetadataExtension {
    base: Extension,
    pub metadata: *mut Metadata,
}

#[repr(C)]
pub struct Metadata {
    size: usize,
    pub version: Sent<[c_int; 2]>,
    pub traits: u32,
}

#[repr(C)]
pub struct CallFrame {
    pub header: Header,
    pub api: *const Api,
    pub context: Context,
    pub stage: c_int,
    pub arguments: Buffers,
    pub results: Buffers,
    pub attributes: Attributes,
}

#[repr(C)]
pub struct Buffers {
    header: Header,
    pub count: i64,
    kinds: Unused,
    pub each: *const *const Buffer,
}

#[repr(C)]
pub struct Buffer {
    header: Header,
    element: c_int,
    pub data: *mut c_void,
    pub rank: i64,
    pub shape: *const i64,
}

#[repr(C)]
pub struct Attributes {
    header: Header,
    pub count: i64,
    pub kinds: *const c_int,
    pub names: *const *const Bytes,
    pub values: *const *const c_void,
}

#[repr(C)]
pub struct Bytes {
    pub start: *const u8,
    pub count: usize,
}

#[repr(C)]
pub struct Api {
    header: Header,
    version: Sent<[c_int; 2]>,
    internal: Unused,
    pub create_error: Function<NewError>,
    pub error_message: unsafe extern "C" fn(*mut Sent<OldError>),
    pub destroy_error: unsafe extern "C" fn(*mut Sent<Status>),
    register_handler: Unused,
    pub stream: Function<Question<*mut c_void>>,
    pub register_type: Function<NewType>,
    user_data: Unused,
    pub set_state: Function<State>,
    pub state: Function<State>,
    memory_and_tasks: [Unused; 3],
    pub threads: Function<Question<*mut i64>>,
    futures_and_run: [Unused; 4],
    pub device_ordinal: Function<Question<i32>>,
}

#[repr(C)]
pub struct NewError {
    pub message: *const c_char,
    pub code: c_int,
}

#[repr(C)]
pub struct OldError {
    pub error: Status,
    pub message: *const c_char,
    pub code: c_int,
}

#[repr(C)]
pub struct Question<T> {
    pub context: Context,
    pub answer: T,
}

#[repr(C)]
pub struct NewType {
    pub name: Bytes,
    /// XLA chooses one if this leads to 0.
    pub id: *mut i64,
    pub deleter: *const Sent<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
pub struct State {
    pub context: Context,
    pub stage: c_int,
    pub type_id: *mut i64,
    pub state: *mut c_void,
}
