//! A bounded store of bytes on disk, which any number of processes may share without locks.
//!
//! An entry is `FORMAT/SHARD/KEY`, and holds a checksum and then the value. It appears by a rename, so a
//! reader sees all of it or none. Each shard is bounded on its own, so a write lists only one of them.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Another layout takes another name, and leaves this one's entries alone.
const FORMAT: &str = "lowtide-1";
const SHARDS: u8 = 64;
/// File systems give out space in blocks of about this size.
const BLOCK: u64 = 4096;

/// Tells one version of an installed file from another, without reading it.
#[derive(Clone, Debug, Hash)]
pub struct Stamp {
    path: PathBuf,
    length: u64,
    modified: SystemTime,
}

impl Stamp {
    pub(crate) fn of(path: PathBuf) -> Option<Self> {
        let metadata = fs::metadata(&path).ok()?;
        Some(Self { path, length: metadata.len(), modified: metadata.modified().ok()? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

#[derive(Clone, Copy, Hash)]
pub struct Key([u8; 32]);

impl Key {
    pub fn of(everything: impl Hash) -> Self {
        struct Digest(blake3::Hasher);
        impl Hasher for Digest {
            fn write(&mut self, bytes: &[u8]) {
                self.0.update(bytes);
            }

            fn finish(&self) -> u64 {
                self.0.finalize().as_bytes()[..8].iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
            }
        }
        let mut digest = Digest(blake3::Hasher::new());
        everything.hash(&mut digest);
        Self(digest.0.finalize().into())
    }

    /// It covers the key too, so an entry under another's name is damaged.
    fn checksum(self, value: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&self.0, value).into()
    }
}

pub struct Cache<'a> {
    folder: &'a Path,
    shard_bytes: u64,
}

impl<'a> Cache<'a> {
    pub const DEFAULT_BYTES: u64 = 512 << 20;

    pub fn new(folder: &'a Path, bytes: u64) -> Self {
        Self { folder, shard_bytes: bytes / u64::from(SHARDS) }
    }

    pub fn folder(&self) -> &Path {
        self.folder
    }

    /// The shard, and the entry in it.
    fn place(&self, key: Key) -> (PathBuf, PathBuf) {
        let shard = self.folder.join(format!("{FORMAT}/{:02x}", key.0[0] % SHARDS));
        let entry = shard.join(blake3::Hash::from(key.0).to_hex().as_str());
        (shard, entry)
    }

    /// Whatever is wrong with an entry, it is a miss.
    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let file = File::open(self.place(key).1).ok()?;
        let mut checksum = [0; 32];
        let mut value = Vec::new();
        (&file).read_exact(&mut checksum).ok()?;
        value.reserve(file.metadata().ok()?.len().min(self.shard_bytes).min(Self::DEFAULT_BYTES) as usize);
        (&file).take(self.shard_bytes).read_to_end(&mut value).ok()?;
        // The time marks the entry as used. A cache that is read-only still serves.
        let _ = file.set_modified(SystemTime::now());
        (checksum == key.checksum(&value)).then_some(value)
    }

    /// A value too large for its shard is not stored.
    pub fn put(&self, key: Key, value: &[u8]) -> io::Result<()> {
        let (shard, entry) = self.place(key);
        let checksum = key.checksum(value);
        if space((checksum.len() + value.len()) as u64) > self.shard_bytes {
            return Ok(());
        }
        fs::create_dir_all(&shard)?;
        // Made by hand, so that the umask decides who may read it.
        let mut file = tempfile::Builder::new().make_in(&shard, |path| File::create_new(path))?;
        file.write_all(&checksum)?;
        file.write_all(value)?;
        match file.persist(entry) {
            // Another writer trimmed the file away.
            Err(failure) if failure.error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(failure) => Err(failure.error),
            Ok(_) => self.trim(&shard),
        }
    }

    /// Removes the files that were used longest ago. What a killed writer left ages out with the rest.
    fn trim(&self, shard: &Path) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, space(metadata.len()), entry))
        };
        let mut files: Vec<_> = fs::read_dir(shard)?.flatten().filter_map(describe).collect();
        files.sort_unstable_by_key(|&(used, ..)| std::cmp::Reverse(used));
        let mut total = 0;
        for (_, bytes, entry) in files {
            total += bytes;
            if total > self.shard_bytes {
                // Another writer may have been quicker.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

fn space(length: u64) -> u64 {
    length.max(1).next_multiple_of(BLOCK)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// All of these are in one shard.
    fn key(number: u8) -> Key {
        Key(std::array::from_fn(|position| if position == 1 { number } else { 0 }))
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), Cache::DEFAULT_BYTES);
        cache.put(key(1), b"value").unwrap();
        assert_eq!(cache.get(key(1)).unwrap(), b"value");
        let path = cache.place(key(1)).1;
        let whole = fs::read(&path).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped, &whole[..position]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get(key(1)), None);
            }
        }
        fs::write(cache.place(key(2)).1, whole).unwrap();
        assert_eq!(cache.get(key(2)), None);
    }

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 3 * BLOCK * u64::from(SHARDS));
        let age = |path: &Path, minutes: u64| {
            let time = SystemTime::now() - Duration::from_secs(60 * minutes);
            File::open(path).unwrap().set_modified(time).unwrap();
        };
        for number in [1, 2] {
            cache.put(key(number), b"value").unwrap();
            age(&cache.place(key(number)).1, 10 - u64::from(number));
        }
        let left_by_a_kill = cache.place(key(1)).0.join(".tmpABCDEF");
        fs::write(&left_by_a_kill, "val").unwrap();
        age(&left_by_a_kill, 5);

        cache.get(key(1)).unwrap();
        [3, 4].into_iter().for_each(|number| cache.put(key(number), b"value").unwrap());
        cache.put(key(5), &[0; 3 * BLOCK as usize]).unwrap();
        assert_eq!(
            [1, 2, 3, 4, 5].map(|number| cache.get(key(number)).is_some()),
            [true, false, true, true, false]
        );
        assert!(!left_by_a_kill.exists());
    }

    #[test]
    fn writers_and_readers_may_race() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path(), 8 * BLOCK * u64::from(SHARDS));
        let work = || {
            let round = |number: u8| {
                cache.put(key(number), &[number; 5000]).unwrap();
                cache.get(key(number)).inspect(|value| assert_eq!(*value, [number; 5000]))
            };
            (0..200).filter_map(|step| round(step % 7)).count()
        };
        let hits =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|it| it.join().unwrap()));
        assert!(hits.iter().sum::<usize>() > 0);
        assert!(fs::read_dir(cache.place(key(0)).0).unwrap().count() <= 4);
    }
}
