//! Copies the files that a reply makes, one at a time, so that many are never in memory together. Containers expire
//! within minutes, so this cannot wait.

use std::collections::BTreeSet;

use baton_engine::GeneratedFiles;
use baton_protocol::limits;
use baton_provider::reply::{InlineImage, Part, Reply};
use baton_provider::server::Provider;

use crate::allowance::Tenant;
use crate::files::{Base64, File, media_type_of};
use crate::platform::Host;
use crate::upstream::stored;

pub struct NewFile {
    pub file: File,
    pub data: Base64<'static>,
}

/// This knows what has become of each of one reply's files.
#[derive(Default)]
pub struct Copier {
    /// These are the inline images by their numbers. One that could not be kept is None.
    images: Vec<Option<File>>,
    /// Each downloaded file comes with the slot of the output Item that made it.
    downloads: Vec<(usize, File)>,
    tried_downloads: BTreeSet<String>,
    lost_downloads: usize,
}

impl Copier {
    /// Gives the file to store, unless it is damaged or past a limit.
    pub fn copy_image(&mut self, host: &dyn Host, InlineImage { media_type, base64 }: InlineImage) -> Option<NewFile> {
        let new =
            Base64::check(base64.into()).map(|data| NewFile { file: File::new(host, None, &media_type, &data), data });
        let new = new.filter(|new| self.has_room_for(new.file.bytes()));
        self.images.push(new.as_ref().map(|new| new.file.clone()));
        new
    }

    /// Gives the next file to store from the reply's containers, or None once there are no more.
    pub async fn download_next(&mut self, tenant: &Tenant, provider: &Provider, reply: &Reply) -> Option<NewFile> {
        for (slot, part) in &reply.parts {
            let Part::ContainerFile { container, file, filename } = part else { continue };
            if !self.tried_downloads.insert(file.clone()) {
                continue;
            }
            let bytes =
                if self.has_room_for(0) { stored::download(tenant, provider, container, file).await } else { None };
            let Some(data) = bytes.map(|bytes| Base64::encode(&bytes)) else {
                self.lost_downloads += 1;
                continue;
            };
            let file = File::new(&*tenant.host, Some(filename), media_type_of(filename), &data);
            // A plot comes both inline and as a container's file.
            if self.kept().any(|earlier| earlier.checksum() == file.checksum()) {
                continue;
            } else if self.has_room_for(file.bytes()) {
                self.downloads.push((*slot, file.clone()));
                return Some(NewFile { file, data });
            }
            self.lost_downloads += 1;
        }
        None
    }

    /// Gives each of the reply's own Items a reference to its stored image, and lists the files for the engine.
    pub fn finish(self, reply: &mut Reply) -> GeneratedFiles {
        let kept = self.downloads.iter().map(|(slot, file)| (*slot, file.info())).collect();
        let mut files = GeneratedFiles { kept, lost: self.lost_downloads };
        for (slot, part) in &reply.parts {
            let Part::Image { number, native_index } = part else { continue };
            let Some(Some(file)) = self.images.get(*number) else {
                files.lost += 1;
                continue;
            };
            if let Some(native) = native_index.and_then(|index| reply.native.get_mut(index)) {
                native.result = Some(file.stored());
            }
            files.kept.push((*slot, file.info()));
        }
        files.kept.sort_by_key(|(slot, _)| reply.parts.iter().position(|(of_part, _)| of_part == slot));
        files
    }

    fn kept(&self) -> impl Iterator<Item = &File> {
        self.images.iter().flatten().chain(self.downloads.iter().map(|(_, file)| file))
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        bytes <= limits::GENERATED_FILE_BYTES as u64
            && self.kept().count() < limits::GENERATED_FILES_PER_REPLY
            && self.kept().map(File::bytes).sum::<u64>() + bytes <= limits::GENERATED_BYTES_PER_REPLY as u64
    }
}
