//! Bundler, with RSpec, Rails or Rake.

use super::Ecosystem;
use crate::CheckKind;
use crate::project::Project;
use crate::text::capture;

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &["Gemfile"], extensions: "rb", read };

fn read(project: &mut Project<'_>) {
    let gemfile = project.text("Gemfile");
    let gemspec =
        project.files().find(|path| path.ends_with(".gemspec") && !path.contains('/')).unwrap_or("");
    let stated = project.stated(capture(r#"^ruby\s*\(?["']([^"']+)"#, gemfile), "Gemfile");
    let required = capture(r#"required_ruby_version\s*=.*?["']([^"']+)"#, project.text(gemspec));
    project.need("ruby", stated.or(project.stated(required, gemspec)));

    project.set("BUNDLE_PATH", "vendor/bundle");
    let bundle = if project.has("Gemfile.lock") { "BUNDLE_FROZEN=true bundle" } else { "bundle" };
    project.install(format!("{bundle} install"));
    project.add_inputs(["Gemfile", "Gemfile.lock", gemspec]);

    if project.has(".rubocop.yml") && [gemfile, project.text(gemspec)].concat().contains("rubocop") {
        project.check(CheckKind::Lint, "rubocop", format!("{bundle} exec rubocop"));
    }
    if project.files().any(|path| path.starts_with("spec/") && path.ends_with("_spec.rb")) {
        project.check(CheckKind::Test, "rspec", format!("{bundle} exec rspec"));
    } else if project.has_folder("test") && project.has("bin/rails") {
        project.check(CheckKind::Test, "rails test", format!("{bundle} exec rails test"));
    } else if project.has_folder("test") && project.has("Rakefile") {
        project.check(CheckKind::Test, "rake test", format!("{bundle} exec rake test"));
    }
}
