//! One call of a handler by XLA, behind safe methods.

use super::abi::{self, Api, Bytes, CallFrame, Function, Question, Sent, Status};
use super::lock;
use fftune::{DevicePointer, Error, Result};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

/// What XLA keeps for one call in a program, until it destroys the executable.
pub trait State: Send + Sync + Sized {
    const NAME: &str;

    fn end(self);
}

pub struct Frame<'a, S> {
    raw: &'a CallFrame,
    api: &'a Api,
    state: PhantomData<S>,
}

/// # Safety
/// Unless `count` is 0, `start` must lead to so many items that last for `'a`.
unsafe fn items<'a, T>(start: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller vouches for them.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

unsafe extern "C" fn delete<S: State>(state: *mut c_void) {
    // SAFETY: XLA gives back, once, what `set_state` gave it.
    unsafe { Box::from_raw(state.cast::<S>()) }.end();
}

impl<'a, S: State> Frame<'a, S> {
    /// `None` if XLA only asks what the handler is, which this answers.
    ///
    /// # Safety
    /// `raw` must be what XLA has passed to a handler that has not returned yet.
    pub unsafe fn new(raw: *const CallFrame) -> Option<Self> {
        // SAFETY: all that a frame leads to lasts for the call, and an extension's kind says what it is.
        unsafe {
            let (raw, extension) = (&*raw, (*raw).header.extension);
            if extension.is_null() || (*extension).kind != abi::METADATA_EXTENSION {
                return Some(Self { raw, api: &*raw.api, state: PhantomData });
            }
            let metadata = (*extension.cast::<abi::MetadataExtension>()).metadata;
            (*metadata).version = Sent::from(<[c_int; 2]>::from(abi::VERSION));
            (*metadata).traits = abi::SUITS_COMMAND_BUFFERS;
        }
        None
    }

    pub fn stage(&self) -> c_int {
        self.raw.stage
    }

    /// An attribute of the call.
    pub fn text(&self, name: &'static str) -> Result<&'a str> {
        let abi::Attributes { count, kinds, names, values, .. } = self.raw.attributes;
        // SAFETY: the three lists have `count` items each, and a string's value is `Bytes`.
        let found = unsafe {
            let bytes = |span: *const Bytes| items((*span).start, (*span).count as i64);
            let at = items(names, count).iter().position(|it| bytes(*it) == name.as_bytes());
            at.filter(|at| items(kinds, count)[*at] == abi::STRING_ATTRIBUTE)
                .map(|at| bytes(items(values, count)[at].cast()))
        };
        let text = found.and_then(|bytes| std::str::from_utf8(bytes).ok());
        text.ok_or_else(|| Error::Invalid { field: name, reason: "the call lacks it".into() })
    }

    /// The address of each, and how many elements it has.
    pub fn arguments(&self) -> Vec<(DevicePointer, u64)> {
        Self::buffers(&self.raw.arguments)
    }

    pub fn results(&self) -> Vec<(DevicePointer, u64)> {
        Self::buffers(&self.raw.results)
    }

    fn buffers(list: &abi::Buffers) -> Vec<(DevicePointer, u64)> {
        // SAFETY: the list is the frame's, and buffers are the only kind of argument or result.
        unsafe {
            let buffers = items(list.each, list.count).iter().map(|it| &**it);
            let elements = |it: &abi::Buffer| items(it.shape, it.rank).iter().product::<i64>();
            buffers.map(|it| (it.data as DevicePointer, elements(it) as u64)).collect()
        }
    }

    /// Gives the arguments back with XLA's answers in them.
    ///
    /// # Safety
    /// The pointers among the arguments must be what the function takes.
    unsafe fn call<T>(&self, function: Function<T>, arguments: T) -> Result<T> {
        let mut sent = Sent::from(arguments);
        // SAFETY: the caller vouches for the arguments. An error is ours, and has its message until
        // it is destroyed.
        unsafe {
            let error = function(&mut sent);
            if error.is_null() {
                return Ok(sent.1);
            }
            let mut details = Sent::from(abi::OldError { error, message: null(), code: 0 });
            (self.api.error_message)(&mut details);
            let message = format!("XLA: {}", CStr::from_ptr(details.1.message).to_string_lossy());
            (self.api.destroy_error)(&mut Sent::from(error));
            Err(Error::Device(message))
        }
    }

    fn question<T>(&self, answer: T) -> Question<T> {
        Question { context: self.raw.context, answer }
    }

    pub fn stream(&self) -> Result<*mut c_void> {
        // SAFETY: the context is the frame's.
        Ok(unsafe { self.call(self.api.stream, self.question(null_mut())) }?.answer)
    }

    pub fn device_ordinal(&self) -> Result<usize> {
        // SAFETY: the context is the frame's.
        Ok(unsafe { self.call(self.api.device_ordinal, self.question(0)) }?.answer as usize)
    }

    /// How many XLA computes with on the host. It runs a small program with no pool of them.
    pub fn threads(&self) -> usize {
        let mut count = 1;
        // SAFETY: the context is the frame's, and the pointer is to a live integer.
        _ = unsafe { self.call(self.api.threads, self.question(&raw mut count)) };
        count as usize
    }

    /// jaxlib and each of its plug-ins have their own copy of XLA, which numbers types its own way.
    fn type_id(&self) -> Result<i64> {
        static IDS: Mutex<BTreeMap<(usize, &str), i64>> = Mutex::new(BTreeMap::new());
        let (mut ids, key) = (lock(&IDS), (self.api.register_type as usize, S::NAME));
        if let Some(id) = ids.get(&key) {
            return Ok(*id);
        }
        // Should two of them share their types, a name could be registered only once.
        let text = format!("{}_{}", S::NAME, ids.len());
        let name = Bytes { start: text.as_ptr(), count: text.len() };
        let (mut id, deleter) = (0, Sent::from(delete::<S> as unsafe extern "C" fn(_)));
        let new = abi::NewType { name, id: &mut id, deleter: &deleter };
        // SAFETY: all three outlive the call, in which XLA copies what it keeps.
        unsafe { self.call(self.api.register_type, new) }?;
        ids.insert(key, id);
        Ok(id)
    }

    fn exchange(&self, function: Function<abi::State>, state: *mut S) -> Result<*mut S> {
        let (context, mut id, state) = (self.raw.context, self.type_id()?, state.cast());
        let arguments = abi::State { context, stage: abi::INSTANTIATE, type_id: &mut id, state };
        // SAFETY: the context is the frame's, and the number is that of `S`.
        Ok(unsafe { self.call(function, arguments) }?.state.cast())
    }

    pub fn set_state(&self, state: S) -> Result<()> {
        self.exchange(self.api.set_state, Box::into_raw(Box::new(state))).map(drop)
    }

    pub fn state(&self) -> Result<&'a S> {
        // SAFETY: XLA has checked the type, and keeps the state while the executable runs.
        Ok(unsafe { &*self.exchange(self.api.state, null_mut())? })
    }

    /// What a handler returns for an error.
    pub fn failure(&self, error: &Error) -> Status {
        let code = match error {
            Error::Invalid { .. } | Error::IllegalRecipe(_) => abi::INVALID_ARGUMENT,
            Error::OutOfMemory { .. } => abi::RESOURCE_EXHAUSTED,
            _ => abi::INTERNAL,
        };
        let text = CString::new(format!("fftune: {error}")).unwrap_or_default();
        let mut new = Sent::from(abi::NewError { message: text.as_ptr(), code });
        // SAFETY: XLA copies the message.
        unsafe { (self.api.create_error)(&mut new) }
    }
}
