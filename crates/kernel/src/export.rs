pub fn export() {}
