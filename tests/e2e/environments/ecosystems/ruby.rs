//! Ruby, with the gems that come with it, so that no registry is needed.

use super::*;

/// Bundler writes to the home of its gems even when it installs none, and the system's is read-only.
const GEMFILE: &str = "Gem.paths = { 'GEM_HOME' => Dir.home + '/gems', 'GEM_PATH' => Gem.path.join(':') }
gem 'minitest'\ngem 'rake'\n";

#[tokio::test]
async fn bundler() {
    let test = "require 'minitest/autorun'\nrequire 'calc'
class CalcTest < Minitest::Test\n  def test_adds\n    assert_equal 3, add(1, 2)\n  end\nend\n";
    let files = [
        (".bundle/config", "BUNDLE_PATH__SYSTEM: \"true\"\n"),
        ("Gemfile", GEMFILE),
        ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new\n"),
        ("lib/calc.rb", "def add(a, b)\n  a + b\nend\n"),
        ("test/test_calc.rb", test),
    ];
    is_proven_and_checked(&files, "bundle exec rake test", "lib/calc.rb").await;
}
