//! Java. Plugins and JUnit come from Debian's packages, so that no registry is needed.

use super::*;

const CALC: (&str, &str) =
    ("src/main/java/Calc.java", "class Calc { static int add(int a, int b) { return a + b; } }\n");
const TEST: (&str, &str) = (
    "src/test/java/CalcTest.java",
    "public class CalcTest {
    @org.junit.Test public void adds() { org.junit.Assert.assertEquals(3, Calc.add(1, 2)); }
}\n",
);

const POM: &str = "<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>test.example</groupId><artifactId>app</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
  </dependencies>
</project>\n";

const SETTINGS: &str = "<settings><mirrors><mirror>
  <id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url>
</mirror></mirrors></settings>\n";

#[tokio::test]
async fn maven() {
    let files = [
        ("pom.xml", POM),
        (".mvn/settings.xml", SETTINGS),
        // The rest only makes it faster.
        (".mvn/maven.config", "--settings=.mvn/settings.xml\n-DforkCount=0\n"),
        (".mvn/jvm.config", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n"),
        CALC,
        TEST,
    ];
    is_proven_and_checked(&files, "mvn --batch-mode", CALC.0).await.assert_has("Broken: `CalcTest::adds`");
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn installed_gradle() {
    let build = "plugins { id 'java' }
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
    let properties = "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n";
    let files = [("build.gradle", build), ("gradle.properties", properties), CALC, TEST];
    is_proven_and_checked(&files, "gradle --no-daemon", CALC.0).await.assert_has("Broken: `CalcTest::adds`");
}
