//! The child host: it runs one instance, and passes its frames to and from the parent.

use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Result;
use dsh_abi::wire::Fault;
use dsh_abi::{Kind, Status};
use parking_lot::Mutex;

use super::channel::{self, Stream};
use super::{PING, codec};
use crate::kernel::Frame;
use crate::library::{Image, Link};

/// Makes `dsh` the child: `dsh FLAG LIBRARY CONNECTION`.
pub(crate) const CHILD_FLAG: &str = "--run-library";

/// Limit: An isolated plugin's clean-up after dsh was killed. Then its process group is killed.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(3);

struct ToParent {
    stream: Mutex<Stream>,
    /// `None` is the end.
    queue: Sender<Option<Frame>>,
    frames: Mutex<Receiver<Option<Frame>>>,
}

impl Link for ToParent {
    fn send(&self, frame: Frame) -> Status {
        if frame.kind == Kind::WAKE {
            let _ = self.queue.send(Some(frame));
            return Status::OK;
        }
        if frame.kind == Kind::EXIT {
            let _ = self.queue.send(None);
        }
        codec::write(&frame, &*self.stream.lock()).map_or(Status::CLOSED, |()| Status::OK)
    }

    fn next(&self) -> Option<Frame> {
        loop {
            match self.frames.lock().recv().ok()? {
                Some(frame) if frame.kind == PING => drop(self.send(frame)),
                Some(frame) => return Some(frame),
                // Put back, so that every later call ends too.
                None => return self.queue.send(None).ok().and(None),
            }
        }
    }
}

pub(crate) fn serve(library: &Path, connection: &str) -> Result<()> {
    let stream = channel::connect(connection)?;
    let mut from = BufReader::with_capacity(64 << 10, stream.try_clone()?);
    let (queue, frames) = mpsc::channel();
    let parent =
        Arc::new(ToParent { stream: Mutex::new(stream), queue: queue.clone(), frames: Mutex::new(frames) });
    // The end of the connection is the parent's death. A signal on that would follow one of its threads.
    std::thread::Builder::new().spawn(move || {
        while let Ok(frame) = codec::read(&mut from) {
            let _ = queue.send(Some(frame));
        }
        let _ = queue.send(Some(Frame::new(Kind::STOP, 0, Vec::new())));
        let _ = queue.send(None);
        std::thread::sleep(ORPHAN_TIMEOUT);
        channel::kill_own_group();
        std::process::exit(1);
    })?;
    let mut fault = Vec::new();
    match Image::open(library) {
        Ok(image) => image.run(Arc::clone(&parent) as Arc<dyn Link>),
        Err(reason) => {
            fault =
                serde_json::to_vec(&Fault::new(Fault::FAILED, format!("{}: {reason}", library.display())))?
        }
    }
    parent.send(Frame::new(Kind::EXIT, 0, fault));
    channel::kill_own_group();
    Ok(())
}
