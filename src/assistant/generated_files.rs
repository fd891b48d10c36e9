//! Copies the files that a reply made. Containers expire within minutes, so this cannot wait.

use std::collections::BTreeSet;

use baton_provider::reply::{Part, Reply};
use baton_provider::server::Provider;

use crate::files::{Base64, File, media_type_of};
use crate::platform::Host;
use crate::upstream::stored;

const FILES_PER_REPLY: usize = 16;
const BYTES_PER_REPLY: u64 = 24 * 1024 * 1024;

pub struct NewFile {
    /// This is the slot of the output Item that made the file.
    pub slot: usize,
    pub file: File,
    pub data: Base64<'static>,
}

#[derive(Default)]
pub struct Gathered {
    pub files: Vec<NewFile>,
    /// This counts the files that could not be copied.
    pub lost: usize,
}

/// Takes each file's data out of the reply, and leaves a reference to the stored file in its place.
pub async fn gather(host: &dyn Host, provider: &Provider, reply: &mut Reply) -> Gathered {
    let mut gathered = Gathered::default();
    let mut downloaded = BTreeSet::new();
    for (slot, part) in &mut reply.parts {
        let (data, filename, media_type, native_index) = match part {
            Part::Image { media_type, base64, native_index } => {
                (Base64::check(std::mem::take(base64).into()), None, media_type.as_str(), *native_index)
            }
            Part::ContainerFile { container, file, filename } if !downloaded.contains(file) => {
                downloaded.insert(file.clone());
                let bytes =
                    if gathered.is_full() { None } else { stored::download(host, provider, container, file).await };
                (bytes.map(|bytes| Base64::encode(&bytes)), Some(filename.as_str()), media_type_of(filename), None)
            }
            _ => continue,
        };
        let Some(data) = data else {
            gathered.lost += 1;
            continue;
        };
        // A plot comes both inline and as a container's file.
        if native_index.is_none() && gathered.files.iter().any(|earlier| earlier.data == data) {
            continue;
        }
        let file = File::new(host, filename, media_type, &data);
        if let Some(native) = native_index.and_then(|index| reply.native.get_mut(index)) {
            native.result = Some(file.stored());
        }
        gathered.files.push(NewFile { slot: *slot, file, data });
    }
    gathered
}

impl Gathered {
    fn is_full(&self) -> bool {
        self.files.len() >= FILES_PER_REPLY
            || self.files.iter().map(|new| new.file.bytes()).sum::<u64>() > BYTES_PER_REPLY
    }
}
